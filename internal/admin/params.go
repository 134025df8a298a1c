package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// The places of a parameter. Each is also the struct tag that gives its name.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
)

// parameter is a field of an operation's Params: a string, a list of strings, a bool or an int.
type parameter struct {
	reflect.StructField
	place, name string
}

func parametersOf(params reflect.Type) (parameters []parameter) {
	for _, field := range reflect.VisibleFields(params) {
		for _, place := range []string{inPath, inQuery, inHeader} {
			if name, _, _ := strings.Cut(field.Tag.Get(place), ","); name != "" {
				parameters = append(parameters, parameter{StructField: field, place: place, name: name})
			}
		}
	}
	return parameters
}

// respell returns a request whose parameters are spelt as Huma reads them. Huma
// passes over what it does not read, and that may be a dry_run or an If-Match:
// an empty value, an escaped name, and a header's second line.
func respell(r *http.Request, parameters []*huma.Param) (*http.Request, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	for _, p := range parameters {
		switch {
		case p.In == inHeader:
			r.Header.Set(p.Name, strings.Join(r.Header.Values(p.Name), ","))
		case !query.Has(p.Name):
		case p.Schema.Type == huma.TypeArray:
			query[p.Name] = slices.DeleteFunc(query[p.Name], func(value string) bool { return value == "" })
		case p.Schema.Type == huma.TypeBoolean:
			on, ok := plaintext.ParseBool(query.Get(p.Name))
			if !ok {
				return nil, invalid(p.Name, "it must be "+expected(p.Schema))
			}
			query.Set(p.Name, strconv.FormatBool(on))
		}
	}
	r.URL.RawQuery = query.Encode()
	return r, nil
}

// encodeParams spells Params for a client's request. It fills in the wildcards of
// a route's path, and leaves out each other parameter that has its zero value.
func encodeParams[Params any](route string, params Params) (path string, query url.Values, header http.Header) {
	path, query, header = strings.ReplaceAll(route, "...}", "}"), url.Values{}, http.Header{}
	for _, p := range parametersOf(reflect.TypeFor[Params]()) {
		field := reflect.ValueOf(params).FieldByIndex(p.Index)
		switch {
		case p.place == inPath:
			path = strings.Replace(path, "{"+p.name+"}", escapeSegment(field.String()), 1)
		case field.IsZero():
		case p.place == inHeader:
			header.Set(p.name, field.String())
		case field.Kind() == reflect.Slice:
			query[p.name] = field.Interface().([]string)
		default:
			query.Set(p.name, fmt.Sprint(field))
		}
	}
	return path, query, header
}

// escapeSegment escapes a name for a path. Dots are escaped so that no name can
// step up the path, and a space stands for no name.
func escapeSegment(name string) string {
	return strings.ReplaceAll(url.PathEscape(cmp.Or(name, " ")), ".", "%2E")
}
