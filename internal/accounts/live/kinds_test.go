package live

import (
	"reflect"
	"testing"
)

func TestEveryListOfRecordsIsOfOneKind(t *testing.T) {
	for field := range reflect.TypeFor[Records]().Fields() {
		if field.Type.Kind() != reflect.Slice {
			continue
		}
		var records Records
		reflect.ValueOf(&records).Elem().FieldByIndex(field.Index).Set(reflect.MakeSlice(field.Type, 1, 1))
		if got := records.Count(); got != 1 {
			t.Errorf("%d kinds have the list %s, want 1", got, field.Name)
		}
	}
}
