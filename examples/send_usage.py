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
# The statuses by which a billing system refuses one record, as for a customer that it does not know.
RECORD_REFUSED = (400, 404, 409, 422)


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


class Refused(Exception):
    """An answer with a status that the caller expected."""


def call(url, token, body=None, headers=None, expected=()):
    """Returns the body of a successful answer. An expected status raises Refused, and any other ends the program."""
    request = urllib.request.Request(url, body, {"Authorization": "Bearer " + token, **(headers or {})})
    try:
        with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        message = f"{request.host} answered {error.code}: {error.read(500).decode(errors='replace').strip()}"
        if error.code in expected:
            raise Refused(message) from error
        sys.exit(message)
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

    refused = 0
    for row in rows:
        record = json.dumps(usage_record(row)).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": idempotency_key(args.domain, row)}
        try:
            call(os.environ["BILLING_URL"], os.environ["BILLING_TOKEN"], record, headers, expected=RECORD_REFUSED)
        except Refused as error:
            print(f"Not sent for {row['account']}: {error}", file=sys.stderr)
            refused += 1
    print(f"Records sent: {len(rows) - refused}")
    if refused:
        sys.exit(f"Records refused: {refused}")


if __name__ == "__main__":
    main()
