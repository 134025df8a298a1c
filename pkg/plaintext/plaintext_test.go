package plaintext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

func ExampleReadAll() {
	text, err := plaintext.ReadAll(strings.NewReader("\uFEFFsaved by Notepad"))
	fmt.Printf("%q %v\n", text, err)
	// Output: "saved by Notepad" <nil>
}

func TestBytesBecomeText(t *testing.T) {
	for saved, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"\uFEFF":                "",
		"\uFEFFé\r\n":           "é\r\n",
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"M\xfcller":             "M\xfcller",
		"\uFEFFM\xfcller":       "M\xfcller",
	} {
		got, err := plaintext.ReadAll(strings.NewReader(saved))
		if err != nil || string(got) != want {
			t.Errorf("%q: got %q and %v, want %q", saved, got, err, want)
		}
	}
}

func TestWordsForTrueAndFalse(t *testing.T) {
	for _, c := range []struct {
		words     string
		value, ok bool
	}{
		{"true,TRUE,t,T,Yes,y,on,1", true, true},
		{"false,False,f,F,NO,n,off,0", false, true},
		{",2,maybe,tru", false, false},
	} {
		for word := range strings.SplitSeq(c.words, ",") {
			value, ok := plaintext.ParseBool(word)
			if value != c.value || ok != c.ok {
				t.Errorf("%q: got %v, %v", word, value, ok)
			}
		}
	}
}
