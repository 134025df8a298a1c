package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"
)

// DateOrder says how to read a date such as 01/02/2030. The zero value reads
// only the dates that have a single meaning.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// endOfTime is the last second that JSON can spell.
var endOfTime = SecondsOf(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC))

// maxTimeBytes is more than any spelling of a time takes.
const maxTimeBytes = 100

var (
	errNotATime      = errors.New("it must be a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z")
	errAmbiguousDate = errors.New("it must be a date whose day and month cannot be confused, such as 2030-01-31; an import also takes --date-order dmy or mdy")
	errSerialDate    = errors.New("it must be a date, not a spreadsheet's number for one; format the column as dates")
	errUnknownZone   = errors.New("its time zone must be UTC or an offset such as +09:00, since a name such as CST stands for several")
	errHeaderZone    = errors.New("the header names a time zone other than UTC; export in UTC, or give each time an offset such as +09:00")
)

// TimeFormat is what is known of a time besides its text.
type TimeFormat struct {
	Order DateOrder
	// NeedsZone is set where a time without a zone is known not to be in UTC.
	NeedsZone bool
}

// parseTime reads a date or a time. With no zone it is UTC, and "" is no time.
func parseTime(field, text string) (Seconds, error) {
	return TimeFormat{}.Parse(field, text)
}

// Parse reads a date or a time, where "" is no time. The error names the field.
func (f TimeFormat) Parse(field, text string) (Seconds, error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return 0, nil
	}
	t, err := f.read(text)
	if err != nil {
		return 0, refuse(Invalid, field, err.Error())
	}
	return min(max(1, SecondsOf(t)), endOfTime), nil
}

// unixTime matches seconds, milliseconds, microseconds or nanoseconds since 1970.
var unixTime = regexp.MustCompile(`^(\d{10}(?:\d{3}){0,3})(?:\.\d+)?$`)

// serialDate matches a spreadsheet's count of days, which starts in 1900 or in 1904.
var serialDate = regexp.MustCompile(`^\d{5}(?:[.,]\d+)?$`)

// wholeLayout matches a layout of package time in which everything is a field
// or a separator. dateparse keeps what it does not know as literal text.
var wholeLayout = regexp.MustCompile(`^(2006|Jan|0[1-5]|15|[1-5]|\.0+|PM|pm|[-/.,:T ])+$`)

// read leaves the date and the clock to dateparse. It settles the zone and the
// order of day and month first, because there dateparse guesses in silence.
func (f TimeFormat) read(text string) (time.Time, error) {
	if len(text) > maxTimeBytes {
		return time.Time{}, errNotATime
	}
	// The commonest form by far, and many times quicker to read this way.
	t, err := time.Parse(time.RFC3339, text)
	if err == nil {
		return t, nil
	}
	if serialDate.MatchString(text) {
		return time.Time{}, errSerialDate
	}
	if found := unixTime.FindStringSubmatch(text); found != nil {
		return dateparse.ParseIn(found[1], time.UTC)
	}
	local, zoneText := cutZone(text)
	local, err = f.Order.clarify(local)
	if err != nil {
		return time.Time{}, err
	}
	layout, err := dateparse.ParseFormat(local)
	if err != nil || !isWholeDate(layout) {
		return time.Time{}, errNotATime
	}
	if zoneText == "" && f.NeedsZone {
		return time.Time{}, errHeaderZone
	}
	zone, err := parseZone(zoneText)
	if err != nil {
		return time.Time{}, err
	}
	t, err = dateparse.ParseIn(local, zone)
	if err != nil {
		return time.Time{}, errNotATime // the library's error quotes the text
	}
	return t, nil
}

// isWholeDate reports whether a layout has a year, a month and a day, and no
// text that parsing would pass over.
func isWholeDate(layout string) bool {
	sample := time.Date(2031, 11, 23, 0, 0, 0, 0, time.UTC)
	back, err := time.Parse(layout, sample.Format(layout))
	return err == nil && back.Equal(sample) && wholeLayout.MatchString(layout)
}

var (
	// afterClock splits a time into its date, hour, the rest of its clock, AM or PM, zone, and a year at the end.
	afterClock = regexp.MustCompile(`(?i)^(.*?)(\d\d?)(:\d\d(?::\d\d)?)(?:[.,]\d+)?( ?[AP]M\b)?(.*?)( \d{4})?$`)
	// afterDate splits a date that has no clock from its zone.
	afterDate = regexp.MustCompile(`(?i)^(.*\d) ?(UTC|GMT|Z|[+-]\d\d:\d\d|\+\d{4})$`)
	// offset matches +09, GMT+0900 and the like, with any name that follows.
	offset = regexp.MustCompile(`^(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?: [A-Z]+| \(.*\)|\[.*\])?$`)
)

// cutZone separates a time from its zone. Fractions of a second are dropped.
func cutZone(text string) (local, zone string) {
	if found := afterDate.FindStringSubmatch(text); found != nil && !strings.Contains(found[1], ":") {
		return found[1], found[2]
	}
	if found := afterClock.FindStringSubmatch(text); found != nil {
		// dateparse takes an hour of one digit to be from 1 to 12.
		clock := fmt.Sprintf("%02s%s%s", found[2], found[3], strings.ToUpper(found[4]))
		return found[1] + clock + found[6], strings.TrimSpace(found[5])
	}
	return text, ""
}

func parseZone(text string) (*time.Location, error) {
	text = strings.ToUpper(text)
	if text == "" || text == "Z" || text == "UTC" || text == "GMT" {
		return time.UTC, nil
	}
	found := offset.FindStringSubmatch(text)
	if found == nil {
		return nil, errUnknownZone
	}
	east, err := time.ParseDuration(found[1] + found[2] + "h" + cmp.Or(found[3], "0") + "m")
	if err != nil || east.Abs() > 24*time.Hour {
		return nil, errUnknownZone
	}
	return time.FixedZone("", int(east.Seconds())), nil
}

var (
	// numericDate matches three numbers that do not start with a whole year, and what follows.
	numericDate = regexp.MustCompile(`^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d),?( .*)?$`)
	// shortYear matches a date such as 30-Jun-31, and what follows.
	shortYear = regexp.MustCompile(`^(\d\d?[- ][A-Za-z]{3}[- ])(\d\d(?: \d\d?:.*)?)$`)
	weekday   = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? `)
	// longMonth matches a month's full name, which dateparse misreads before some clocks.
	longMonth = regexp.MustCompile(`(?i)\b(jan|feb|mar|apr|ju[nl]|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)\b`)
)

// clarify respells a date so that it has one reading. A year of two digits is
// in this century.
func (o DateOrder) clarify(text string) (string, error) {
	text = weekday.ReplaceAllString(text, "")
	text = longMonth.ReplaceAllString(text, "$1")
	found := numericDate.FindStringSubmatch(text)
	if found == nil {
		return shortYear.ReplaceAllString(text, "${1}20${2}"), nil
	}
	// The pattern allows only digits in these.
	first, _ := strconv.Atoi(found[1])
	second, _ := strconv.Atoi(found[2])
	year, _ := strconv.Atoi(found[3])
	// 30/06/31 may be the last day of a month in 2030.
	mayStartWithYear := len(found[1]) == 2 && second <= 12 && year <= 31
	if len(found[3]) == 2 {
		year += 2000
	}
	var month, day int
	switch {
	case o == MonthFirst:
		month, day = first, second
	case o == DayFirst:
		month, day = second, first
	case mayStartWithYear:
		return "", errAmbiguousDate
	case second > 12 || first == second:
		month, day = first, second
	case first > 12:
		month, day = second, first
	default:
		return "", errAmbiguousDate
	}
	return fmt.Sprintf("%04d-%02d-%02d%s", year, month, day, found[4]), nil
}
