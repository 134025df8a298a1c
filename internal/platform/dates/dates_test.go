package dates

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestTimesAsOtherSystemsWriteThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2099-06-30T00:00:00Z": {
			"2099-06-30", "2099/06/30", "2099/6/30", "2099.06.30", "20990630", "2099-06-30 UTC", "2099-06-30Z",
			"4086460800", "4086460800.0", "4086460800000", "4086460800000000",
			"30 Jun 2099", "30 June 2099", "30-JUN-2099", "30-Jun-99", "30 Jun 99", "Jun 30, 2099", "June 30th, 2099", "Tuesday, June 30, 2099",
			"6/30/2099", "30/6/2099", "30.06.2099", "30-06-2099", "06-30-2099", "6/30/99", "30/06/99", "6/30/2099 12:00:00 AM", "6/30/2099 0:00",
		},
		"2099-06-30T15:04:00Z": {
			"2099-06-30T15:04:00Z", "2099-06-30T15:04:00", "2099-06-30 15:04", "2099-06-30T15:04", "2099-06-30 15:04:00Z",
			"2099-06-30 15:04:00 UTC", "2099-06-30 15:04 utc", "2099-06-30T15:04:00.999Z", "2099-06-30 15:04:00 +0000 UTC",
			"6/30/2099 3:04 PM", "6/30/2099, 3:04:00\u202fpm", "Tue, 30 Jun 2099 15:04:00 GMT", "Tue Jun 30 15:04:00 UTC 2099", "Tue Jun 30 15:04:00 2099",
			"2099-07-01 00:04:00 +0900", "2099-07-01T00:04:00+0900", "2099-07-01T00:04:00+09:00", "2099-07-01 00:04:00+09",
			"2099-07-01 00:04:00.123456+09", "2099-07-01 00:04:00 +0900 JST", "2099-07-01 00:04 UTC+9", "2099-07-01T00:04+09:00[Asia/Tokyo]",
			"Wed Jul 01 2099 00:04:00 GMT+0900 (Japan Standard Time)", "2099-06-30 11:34:00-03:30", "2099-06-30 20:34:00 +0530",
			"20990630150400", "20990630T150400Z", "2099-06-30-15.04.00.000000", "2099-06-30 15:04 PM", "Jun 30 2099 3:04PM", "June 30, 2099 at 3:04pm",
		},
		"2099-06-29T15:00:00Z": {"2099-06-30+09:00", "2099-06-30 +0900"},
		"2099-06-30T15:00:00Z": {"2099-06-30 15", "2099-06-30T15Z", "2099-06-30 3PM", "June 30, 2099 3 pm"},
		"2099-05-05T00:00:00Z": {"5/5/2099"},
		"9999-12-31T23:59:59Z": {"9999-12-31T23:59:59Z"},
	} {
		for _, text := range spellings {
			got, err := Format{}.Parse(text)
			if err != nil || timeText(got) != want {
				t.Errorf("%s: got %s and %v, want %s", text, timeText(got), err, want)
			}
		}
	}
}

func TestEachLayoutIsReadAtEveryHourAndInEveryMonth(t *testing.T) {
	zones := []*time.Location{time.UTC, time.FixedZone("", 9*3600), time.FixedZone("", -(3*3600 + 1800))}
	for _, layout := range []string{
		time.RFC3339, time.RFC1123Z, time.RubyDate, "2006-01-02 15:04:05.000000Z07:00", "2006-01-02T15:04-0700", "2006/1/2 15:04 -0700",
		"1/2/2006 3:04 PM -0700", "01.02.2006 3:04:05pm -0700", "2 Jan 2006 15:04 -0700", "2 January 2006 15:04 -0700",
		"02-Jan-06 15:04 -0700", "Jan 2, 2006 3:04 PM -0700", "January 2, 2006 15:04 -0700", "Mon Jan _2 15:04:05 -0700 2006",
	} {
		for i := range 400 {
			want := time.Date(2031, 1, 1+i, i%24, i%60, 0, 0, zones[i%len(zones)])
			got, err := Format{Order: MonthFirst}.Parse(want.Format(layout))
			if err != nil || !got.Equal(want) {
				t.Errorf("%s: got %s and %v", want.Format(layout), timeText(got), err)
				break
			}
		}
	}
}

func TestATimeIsNeverGuessed(t *testing.T) {
	for want, spellings := range map[error][]string{
		errAmbiguousDate: {"01/02/2099", "1.2.2099 12:00", "01-02-2099", "1/2/99", "30/06/31"},
		errSerialDate:    {"45000", "45000.5"},
		errUnknownZone: {
			"2099-06-30 12:00:00 PST", "2099-06-30 12:00 Asia/Tokyo", "Tue Jun 30 12:00:00 CEST 2099",
			"2099-06-30 12:00 +2500",
		},
		errNotATime: {
			"0", "-1", "1.5", "2099", "2099-06", "6/30", "1/1/", "12:00", "2099-02-30", "13/13/2099", "2099-06-30 25:00",
			"2099-06-30 soon", "2099-06-30 PST", "2099-06-30 -0500", "Jun 30", "Jun 30 -0330", "12:01:30", "sk_live_7Hq2mVx9TnB4cW8e", strings.Repeat("1", 200),
		},
	} {
		for _, text := range spellings {
			got, err := Format{}.Parse(text)
			if !errors.Is(err, want) {
				t.Errorf("%s: got %s and %v, want %v", text, timeText(got), err, want)
			}
		}
	}
}

func TestAnOrderTellsDayFromMonth(t *testing.T) {
	for _, c := range []struct {
		order      Order
		text, want string
	}{
		{DayFirst, "01/02/2099", "2099-02-01T00:00:00Z"},
		{MonthFirst, "01/02/2099", "2099-01-02T00:00:00Z"},
		{DayFirst, "30/06/31", "2031-06-30T00:00:00Z"},
		{DayFirst, "2099-01-02", "2099-01-02T00:00:00Z"},
		{DayFirst, "6/30/2099", ""},
	} {
		got, err := Format{Order: c.order}.Parse(c.text)
		if timeText(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %s and %v", c, timeText(got), err)
		}
	}
}

func FuzzATimeThatIsReadCanBeSpeltAgain(f *testing.F) {
	for _, text := range []string{"2099-06-30T12:00:00+09:00", "June 30th, 2099 3:04 PM", "30-Jun-99", "6/30/2099", "4086460800", "Tue Jun 30 15:04:00 UTC 2099"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, _ := Format{}.Parse(text)
		again, err := Format{}.Parse(first.Format(time.RFC3339))
		if err != nil || !again.Equal(first) {
			t.Errorf("%q: got %v, then %v and %v", text, first, again, err)
		}
	})
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
