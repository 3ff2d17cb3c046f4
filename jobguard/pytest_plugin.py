"""The fixture `jobguard_sandbox`, which pytest finds wherever jobguard is installed."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from jobguard.testing import Sandbox


@pytest.fixture
def jobguard_sandbox() -> Iterator[Callable[..., "Sandbox"]]:
    """Makes a `Sandbox` from the same arguments, and closes it after the test."""
    from jobguard.testing import Sandbox

    made: list[Sandbox] = []

    def make(*arguments: Any, **options: Any) -> Sandbox:
        made.append(Sandbox(*arguments, **options))
        return made[-1]

    yield make
    for sandbox in made:
        sandbox.store.backend.close()
