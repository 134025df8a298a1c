package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tollgate-rls/tollgate/internal/accounts"
	"github.com/tollgate-rls/tollgate/internal/accounts/apierror"
	"github.com/tollgate-rls/tollgate/internal/accounts/live"
	"github.com/tollgate-rls/tollgate/internal/platform/dates"
	"github.com/tollgate-rls/tollgate/pkg/descriptors"
)

// MaxImportRows is the most rows that a CSV file may have.
const MaxImportRows = 2_000_000

// ImportOptions say how a CSV file is read, and what its import may do.
type ImportOptions struct {
	// Update, DryRun and DefaultTier are those of [accounts.ImportOptions].
	Update, DryRun bool
	DefaultTier    string
	// Columns map the file's headers to ours, or to "ignore", each as THEIRS=OURS.
	Columns []string
	// Values map the file's tiers and statuses to ours, each as THEIRS=OURS.
	Values    []string
	DateOrder dates.Order
}

// Import adds the accounts and keys of a CSV file to a domain: all of them, or none.
func Import(ctx context.Context, to Stored, domain string, from io.Reader, options ImportOptions) (accounts.ImportResult, error) {
	readFile := func(rules *descriptors.Domain, now live.Seconds) (*accounts.ImportFile, error) {
		reader, err := openCSV(from, options, rules, now)
		if err != nil {
			return nil, err
		}
		return readRows(reader)
	}
	return to.Registry.Imports.Apply(ctx, domain, readFile, accounts.ImportOptions{
		Update: options.Update, DryRun: options.DryRun, DefaultTier: options.DefaultTier, RaiseUsage: to.Usages.RaiseImported,
	})
}

// openCSV checks the options and reads the file's header.
func openCSV(from io.Reader, options ImportOptions, rules *descriptors.Domain, now live.Seconds) (*rowReader, error) {
	mapped, columnErr := parseColumnMap(options.Columns)
	values, valueErr := parseMappings("value", options.Values)
	if err := cmp.Or(columnErr, valueErr); err != nil {
		return nil, err
	}
	if !slices.Contains([]dates.Order{"", dates.DayFirst, dates.MonthFirst}, options.DateOrder) {
		return nil, invalid("date_order", "it must be dmy or mdy")
	}
	sheet, err := openSheet(from, mapped)
	if err != nil {
		return nil, err
	}
	return newRowReader(sheet, rules, values, options.DateOrder, now), nil
}

// readRows reads to the end of the file, or until it has too many bad rows.
func readRows(reader *rowReader) (*accounts.ImportFile, error) {
	file := &accounts.ImportFile{IgnoredColumns: reader.ignored}
	merger := &rowMerger{file: file}
	for len(file.Bad) < accounts.MaxBadRows {
		err := reader.next()
		if errors.Is(err, io.EOF) {
			break
		}
		_, isBadRow := errors.AsType[*apierror.Error](err)
		if err != nil && !isBadRow {
			return nil, err
		}
		file.Rows++
		if file.Rows > MaxImportRows {
			return nil, invalid("body", fmt.Sprintf("it has more than %d rows; split it", MaxImportRows))
		}
		var row csvRow
		if err == nil {
			row, err = reader.read()
		}
		if err == nil {
			err = merger.add(row)
		}
		file.Bad.Add(reader.line, err)
	}
	merger.finish()
	return file, nil
}

// invalid is the error for input that is wrong. field is the column or option at fault.
func invalid(field, message string) error {
	return &apierror.Error{Kind: apierror.Invalid, Field: field, Message: message}
}
