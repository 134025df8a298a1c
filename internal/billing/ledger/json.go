package ledger

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// Report is the shape of a result in JSON. It is written and read a row at a time.
type Report struct {
	Through time.Time `json:"through" doc:"The rows have all usage from before this time, and may have some since."`
	Rows    []Row     `json:"rows" doc:"Account by account, and then by time, scope and key."`
}

// Rows passes each row of a result to a function, and stops at the first error.
type Rows func(each func(Row) error) error

// WriteJSON writes a [Report], with a line for each row. If the rows fail before
// the first, it has written nothing. If they fail later, what it has written is not valid JSON.
func WriteJSON(to io.Writer, through time.Time, rows Rows) error {
	out := bufio.NewWriter(to)
	_, _ = fmt.Fprintf(out, `{"through":%q,"rows":[`, through.Format(time.RFC3339Nano)) // out keeps its first error
	separator := "\n"
	err := rows(func(row Row) error {
		text, err := json.Marshal(row)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n"
		return err
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// ReadJSON reads what [WriteJSON] wrote, as far as the first row. The rows fail if the end is missing.
func ReadJSON(from io.Reader) (through time.Time, _ Rows, _ error) {
	in := json.NewDecoder(from)
	if err := expectTokens(in, json.Delim('{'), "through"); err != nil {
		return through, nil, err
	}
	if err := in.Decode(&through); err != nil {
		return through, nil, notWhole(err)
	}
	if err := expectTokens(in, "rows", json.Delim('[')); err != nil {
		return through, nil, err
	}
	return through, func(each func(Row) error) error {
		for in.More() {
			var row Row
			if err := in.Decode(&row); err != nil {
				return notWhole(err)
			}
			if err := each(row); err != nil {
				return err
			}
		}
		return expectTokens(in, json.Delim(']'), json.Delim('}'))
	}, nil
}

func expectTokens(in *json.Decoder, tokens ...json.Token) error {
	for _, want := range tokens {
		got, err := in.Token()
		if err != nil {
			return notWhole(err)
		}
		if got != want {
			return errors.New("the answer is not a ledger; is that Tollgate's admin port?")
		}
	}
	return nil
}

func notWhole(cause error) error { return fmt.Errorf("the ledger did not arrive whole: %w", cause) }
