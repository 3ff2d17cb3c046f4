"""`jobguard schema`."""

import json
from argparse import ArgumentParser, Namespace

from jobguard.config import reference
from jobguard.engine.catalog import Catalog


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Save it, and name it at the top of a policy file: #:schema jobguard.schema.json"


def run(args: Namespace) -> int:
    print(json.dumps(reference.json_schema(Catalog()), indent=2))
    return 0
