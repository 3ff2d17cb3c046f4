"""What tests need to know about T-SQL without loading an ODBC driver."""

import os
import re
from pathlib import Path

CONNECTION = os.environ.get("JOBGUARD_TEST_CONNECTION")
STAND_IN = Path(__file__).with_name("agent_stand_in.sql").read_text(encoding="utf-8")


def batches_of(script):
    return [batch for batch in re.split(r"(?m)^GO\s*$", script) if batch.strip()]


def connection_string(login=None, password=None):
    """In msdb, where the embedded Agent's SQL expects to be."""
    dropped = "DATABASE|UID|PWD|Trusted_Connection" if login else "DATABASE"
    text = re.sub(rf"(?i)(^|;)\s*({dropped})=[^;]*", "", CONNECTION) + ";DATABASE=msdb"
    return f"{text};UID={login};PWD={password}" if login else text
