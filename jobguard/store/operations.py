"""What only a sysadmin does is planned as a list of operations. A backend runs them, or `--script` prints them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Sql(NamedTuple):
    """A statement, a condition or an expression in the SQL that both backends read, with `?` for each parameter."""

    text: str
    parameters: Sequence[str | int | None] = ()


class Call(NamedTuple):
    procedure: str
    """Such as `jobguard.detach` or `dbo.sp_add_job`."""
    arguments: Mapping[str, object]
    """None leaves a parameter at its default. A list or a dict is passed as JSON, and `Sql` is evaluated."""


class When(NamedTuple):
    condition: Sql
    then: Sequence["Operation"]


Operation = Call | Sql | When


def refuse_if(condition: Sql, message: str, detail: Sql | None = None) -> When:
    """`detail` takes the place of `{2}` in the message."""
    return When(condition, [Call("jobguard.refuse", {"message": message, "two": detail})])


def require_sysadmin(what: str) -> Call:
    return Call("jobguard.require_sysadmin", {"what": what})
