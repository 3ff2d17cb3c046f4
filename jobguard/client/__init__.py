"""The application's side of an on-demand job."""

from jobguard.client.client import Client
from jobguard.model.errors import JobguardError
from jobguard.store.requests import Request, RequestId, StillOpenError

__all__ = ["Client", "JobguardError", "Request", "RequestId", "StillOpenError"]
