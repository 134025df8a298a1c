package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tollgate-rls/tollgate/pkg/plaintext"
)

// The places of a parameter. Each is also the struct tag that gives its name.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
)

// parameter is a field of an operation's Params: a string, a list of strings, a
// bool, or an int with a minimum and a maximum tag.
type parameter struct {
	reflect.StructField
	place, name string
}

func parametersOf(params reflect.Type) (parameters []parameter) {
	for _, field := range reflect.VisibleFields(params) {
		for _, place := range []string{inPath, inQuery, inHeader} {
			if name := field.Tag.Get(place); name != "" {
				parameters = append(parameters, parameter{StructField: field, place: place, name: name})
			}
		}
	}
	return parameters
}

// readParams fills Params from a request.
func readParams[Params any](r *http.Request) (params Params, err error) {
	parameters := parametersOf(reflect.TypeFor[Params]())
	if err := refuseUnknownParameters(r.URL.Query(), parameters); err != nil {
		return params, err
	}
	for _, p := range parameters {
		values := p.valuesIn(r)
		if len(values) == 0 {
			continue
		}
		if err := p.set(reflect.ValueOf(&params).Elem().FieldByIndex(p.Index), values); err != nil {
			return params, err
		}
	}
	return params, nil
}

// refuseUnknownParameters catches a misspelt parameter, which might have been dry_run.
func refuseUnknownParameters(query url.Values, parameters []parameter) error {
	var known []string
	for _, p := range parameters {
		if p.place == inQuery {
			known = append(known, p.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return unknownName("query", "parameter", name, known)
		}
	}
	return nil
}

// valuesIn returns what a request gives for the parameter, or else its default, if it has one.
func (p parameter) valuesIn(r *http.Request) []string {
	switch {
	case p.place == inPath:
		return []string{r.PathValue(p.name)}
	case p.place == inHeader:
		return []string{strings.Join(r.Header.Values(p.name), ",")}
	case r.URL.Query().Has(p.name):
		return r.URL.Query()[p.name]
	}
	return strings.Fields(p.Tag.Get("default"))
}

// set stores values in the parameter's field. Only a list takes more than the first.
func (p parameter) set(field reflect.Value, values []string) error {
	switch field.Kind() {
	case reflect.Slice:
		field.Set(reflect.ValueOf(values))
	case reflect.Bool:
		on, ok := plaintext.ParseBool(values[0])
		if !ok {
			return invalid(p.name, "it must be true or false")
		}
		field.SetBool(on)
	case reflect.Int:
		// The OpenAPI file's test fails if either tag is not a number.
		least, _ := strconv.Atoi(p.Tag.Get("minimum"))
		most, _ := strconv.Atoi(p.Tag.Get("maximum"))
		number, err := strconv.Atoi(values[0])
		if err != nil || number < least || number > most {
			return invalid(p.name, fmt.Sprintf("it must be from %d to %d", least, most))
		}
		field.SetInt(int64(number))
	default:
		field.SetString(values[0])
	}
	return nil
}

// encodeParams is the inverse of readParams. It fills in the wildcards of a
// route's path, and leaves out each other parameter that has its zero value.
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
