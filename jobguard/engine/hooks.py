"""The hooks that a plugin implements. Each returns the types that the plugin provides."""

from collections.abc import Iterable

import pluggy

from jobguard.engine.notifier import Notifier
from jobguard.engine.policy import Policy
from jobguard.engine.workload import Workload

GROUP = "jobguard"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def jobguard_policies() -> Iterable[type[Policy]]:
    """Policy types, chosen in a policy file by `kind`."""
    return ()


@hookspec
def jobguard_workloads() -> Iterable[type[Workload]]:
    """Ways to run a request, chosen in an on-demand method by `run`."""
    return ()


@hookspec
def jobguard_notifiers() -> Iterable[type[Notifier]]:
    """Ways to send a notice besides Database Mail, chosen in a `[notifier.NAME]` table by `kind`."""
    return ()
