"""`jobguard plugins`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli.output import print_json, print_table, warn
from jobguard.config import reference
from jobguard.engine.catalog import Catalog


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print a reference page")


def run(args: Namespace) -> int:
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
