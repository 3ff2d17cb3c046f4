"""`validate`, `plugins` and `schema`."""

import json
import sys
from argparse import ArgumentParser, Namespace

from jobguard.cli import connection
from jobguard.cli.output import inert, print_json, print_table, warn
from jobguard.config import reference, sources
from jobguard.config.library import Library
from jobguard.engine.catalog import Catalog
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.store.store import Store


def validate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="policy files or folders")
    parser.epilog = "It needs no server. Given one, it checks the policy tables there as well."


def validate(args: Namespace) -> int:
    found = {source.name: source for path in args.paths for source in sources.from_path(path)}
    if connection.named_targets(args):
        server = Store(connection.open_backend(args)).snapshots()[0]
        found |= {source.name: source for source in sources.from_rows(server.policy_rows, server.window_rows)}
    elif not found:
        raise JobguardError(
            f"There is no *.toml file in {' or '.join(args.paths)}." if args.paths else "Name a policy file or folder."
        )
    catalog = Catalog()
    catalog.load_all()
    library = Library(found.values(), catalog)
    problems = library.problems()
    if args.json:
        policies = {
            entry.name: policy.model_dump(mode="json", by_alias=True) | {"kind": policy.kind}
            for entry, policy in library.policies()
        }
        print_json({"valid": not problems, "problems": problems, "policies": policies})
    elif problems:
        print(*map(inert, problems), sep="\n", file=sys.stderr)
    else:
        number = len(library.entries)
        print(f"Valid: {number:,} {'policy' if number == 1 else 'policies'} in {count(len(found), 'source')}.")
    return 1 if problems else 0


def plugins_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print a reference page")


def plugins(args: Namespace) -> int:
    catalog = Catalog()
    kinds = [
        (role, model, plugin.origin, reference.settings_of(model, base))
        for base, role in reference.ROLES.items()
        for plugin in catalog.load_all()
        for model in plugin.provides
        if issubclass(model, base)
    ]
    if args.markdown:
        print(reference.markdown(catalog), end="")
    elif args.json:
        print_json(
            [
                {"type": role, "kind": model.kind, "from": origin, "settings": settings}
                for role, model, origin, settings in kinds
            ]
        )
    else:
        for role, model, origin, settings in kinds:
            print(f"{role} {model.kind}, from {origin}\n  {reference.summary(model)}")
            rows = [["", each.key, reference.shown_default(each), each.description] for each in settings]
            if rows:
                print_table(["", "Setting", "Default", "Meaning"], rows)
            print()
    for fault in (faults := catalog.faults()):
        warn(fault)
    return 1 if faults else 0


def schema_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Save it, and name it at the top of a policy file: #:schema jobguard.schema.json"


def schema(args: Namespace) -> None:
    print(json.dumps(reference.json_schema(Catalog()), indent=2))
