package config

import (
	"crypto/sha256"
	"encoding/binary"
	"reflect"
)

// A digest tells a part of a Spec from any other. It is smaller than a copy, and holds no secret.
type digest [sha256.Size]byte

// A digester reuses its buffer.
type digester struct{ buffer []byte }

func (d *digester) digest(pointer any) digest {
	v := reflect.ValueOf(pointer).Elem()
	d.buffer = appendValue(append(append(d.buffer[:0], v.Type().Name()...), 0), v)
	return sha256.Sum256(d.buffer)
}

// appendValue spells no two values of one type alike, not even a nil list and an empty one.
func appendValue(dst []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		return append(binary.AppendUvarint(dst, uint64(v.Len())), v.String()...)
	case reflect.Int, reflect.Int64:
		return binary.AppendVarint(dst, v.Int())
	case reflect.Bool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case reflect.Pointer:
		if v.IsNil() {
			return append(dst, 0)
		}
		return appendValue(append(dst, 1), v.Elem())
	case reflect.Slice:
		if v.IsNil() {
			return append(dst, 0)
		}
		dst = binary.AppendUvarint(dst, uint64(v.Len())+1)
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return append(dst, v.Bytes()...)
		}
		for i := range v.Len() {
			dst = appendValue(dst, v.Index(i))
		}
		return dst
	case reflect.Struct:
		for i := range v.NumField() {
			dst = appendValue(dst, v.Field(i))
		}
		return dst
	}
	panic("config: a spec cannot have a " + v.Type().String())
}
