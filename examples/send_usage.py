#!/usr/bin/env python3
"""Sends each account's last billing period from Tollgate's ledger to a billing system.

It sends nothing while a period is still open, and is safe to run again.
Change usage_record to suit your billing system. See docs/billing.md.

Variables:
  TOLLGATE_URL    the admin listener, such as http://127.0.0.1:8090
  TOLLGATE_TOKEN  a token that may read
  BILLING_URL     where each record is posted
  BILLING_TOKEN   the billing system's bearer token
"""

import argparse
import datetime
import hashlib
import http.client
import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request

VARIABLES = ("TOLLGATE_URL", "TOLLGATE_TOKEN", "BILLING_URL", "BILLING_TOKEN")
TIMEOUT_SECONDS = 60


def usage_record(row):
    """Returns what the billing system is told of one row of the ledger."""
    return {
        "customer": row["account"],
        "metric": row["scope"],
        "plan": row["tier"],
        "period_start": row["start"],
        "period_end": row["end"],
        # The plan and the credit are paid for already. After a late refund this can be negative.
        "quantity": row["overage"],
    }


def idempotency_key(domain, row):
    """Returns a key that is the same for this row on every run, and differs for any other row."""
    identity = json.dumps([domain, row["account"], row["scope"], row["start"]])
    return hashlib.sha256(identity.encode()).hexdigest()


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """Makes a redirect an error. urllib would turn a POST into a GET, and report success."""

    def redirect_request(self, *_):
        return None


def call(url, token, body=None, headers=None):
    """Returns the body of a successful answer, and ends the program on any other."""
    request = urllib.request.Request(url, body, {"Authorization": "Bearer " + token, **(headers or {})})
    try:
        with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        sys.exit(f"{request.host} answered {error.code}: {error.read(500).decode(errors='replace').strip()}")
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"no whole answer from {request.host}: {error}")


def read_periods(domain, day):
    """Returns the rows of each account's previous period, or of the one that holds a day."""
    query = {"period": "previous"}
    if day:
        query = {"by": "period", "from": day, "to": day + datetime.timedelta(days=1)}
    path = f"/api/v1/domains/{urllib.parse.quote(domain, safe='')}/ledger?{urllib.parse.urlencode(query)}"
    answer = call(os.environ["TOLLGATE_URL"].rstrip("/") + path, os.environ["TOLLGATE_TOKEN"])
    try:
        return json.loads(answer)["rows"]
    except ValueError:
        sys.exit("Nothing was sent: the ledger did not arrive whole.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("domain")
    parser.add_argument("--day", type=datetime.date.fromisoformat, help="send the periods that hold this date instead")
    args = parser.parse_args()
    missing = [name for name in VARIABLES if not os.environ.get(name)]
    if missing:
        parser.error("set " + ", ".join(missing))

    rows = read_periods(args.domain, args.day)
    for row in rows:
        if not row["closed"]:
            sys.exit(f"Nothing was sent: the period of {row['account']} that ends at {row['end']} is still open.")

    for row in rows:
        headers = {"Content-Type": "application/json", "Idempotency-Key": idempotency_key(args.domain, row)}
        call(os.environ["BILLING_URL"], os.environ["BILLING_TOKEN"], json.dumps(usage_record(row)).encode(), headers)
    print(f"Records sent: {len(rows)}")


if __name__ == "__main__":
    main()
