"""The workload: totals the `amount` column of one CSV file. It knows nothing of jobguard."""

import csv
import sys
from decimal import Decimal
from pathlib import Path

path = Path(sys.argv[1])
with path.open(encoding="utf-8-sig", newline="") as file:
    amounts = [Decimal(row["amount"]) for row in csv.DictReader(file)]
print(f"loaded {len(amounts)} rows from {path.name}, totalling {sum(amounts)}")
