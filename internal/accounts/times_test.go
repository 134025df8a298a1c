package accounts

import "testing"

func TestATimeIsKeptWithinWhatJSONCanSpell(t *testing.T) {
	for text, want := range map[string]string{
		" ":                      "",
		"0001-01-01":             "1970-01-01T00:00:01Z",
		"9999-12-31 23:59:59-08": "9999-12-31T23:59:59Z",
	} {
		got, err := parseTime("at", text)
		if err != nil || timeText(got) != want {
			t.Errorf("%q: got %s and %v, want %s", text, timeText(got), err, want)
		}
	}
}
