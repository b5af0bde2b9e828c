package config

import (
	"reflect"
	"testing"

	"example.com/plateau/gateway/spec"
)

func TestEveryFieldOfASpecChangesItsDigest(t *testing.T) {
	var d digester
	s, entered := new(spec.Spec), map[reflect.Type]bool{}
	seen := map[digest]bool{d.digest(s): true}
	var fill func(v reflect.Value, path string)
	fill = func(v reflect.Value, path string) {
		set := func(to reflect.Value) {
			if v.Set(to.Convert(v.Type())); seen[d.digest(s)] {
				t.Errorf("setting %s gives a digest that another spec had", path)
			}
			seen[d.digest(s)] = true
		}
		switch v.Kind() {
		case reflect.Struct:
			if !entered[v.Type()] {
				entered[v.Type()] = true
				for f, part := range v.Fields() {
					fill(part, path+"."+f.Name)
				}
			}
		case reflect.Pointer:
			set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), path)
		case reflect.Slice:
			set(reflect.MakeSlice(v.Type(), 0, 0))
			set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), path)
		case reflect.Bool:
			set(reflect.ValueOf(true))
		default:
			set(reflect.ValueOf('1')) // as a number or as text
		}
	}
	fill(reflect.ValueOf(s).Elem(), "Spec")
}
