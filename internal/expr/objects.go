package expr

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/tracegrade/tracegrade/trace"
)

// orEmpty is the suffix of hidden fields that let `trace.output == ""` be true. An empty input or output is
// normally absent. With this suffix it reads as "" if the other one has text, which shows that text was recorded.
const orEmpty = "@empty"

// uncounted has the counts that are zero when the trace does not show what they count.
var uncounted = map[string]func(*trace.Trace) bool{
	"trace.tool_errors":       (*trace.Trace).LacksToolOutcomes,
	"trace.repeated_calls":    (*trace.Trace).LacksToolArguments,
	"trace.invalid_arguments": (*trace.Trace).LacksToolArguments,
}

// objects shows the domain's structs to CEL. It differs from CEL's native types in that reading an
// absent fact is an AbsentError, never a zero.
type objects struct {
	*types.Registry
	byName map[string]*objectType
	byType map[reflect.Type]*objectType
}

type objectType struct {
	cel    *types.Type
	fields map[string]*types.FieldType
}

func (t *objectType) fieldNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.fields)), func(name string) bool {
		return strings.HasSuffix(name, orEmpty)
	})
}

// declare returns the CEL type of a Go type, and registers the structs in it.
func (o *objects) declare(t reflect.Type) *types.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return o.declare(t.Elem())
	case reflect.Slice:
		return types.NewListType(o.declare(t.Elem()))
	case reflect.Map:
		return types.NewMapType(o.declare(t.Key()), o.declare(t.Elem()))
	case reflect.String:
		return types.StringType
	case reflect.Bool:
		return types.BoolType
	case reflect.Int, reflect.Int64:
		return types.IntType
	case reflect.Float64:
		return types.DoubleType
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return types.TimestampType
		}
		return o.declareStruct(t).cel
	}
	return types.DynType
}

func (o *objects) declareStruct(t reflect.Type) *objectType {
	if known := o.byType[t]; known != nil {
		return known
	}
	object := &objectType{
		cel:    types.NewObjectType(t.Name(), traits.FieldTesterType, traits.IndexerType),
		fields: map[string]*types.FieldType{},
	}
	o.byName[t.Name()], o.byType[t], o.byType[reflect.PointerTo(t)] = object, object, object
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		read := func(obj any) reflect.Value { return reflect.Indirect(reflect.ValueOf(obj)).Field(f.Index[0]) }
		absent := &AbsentError{Field: strings.ToLower(t.Name()) + "." + name}
		content := name == "input" || name == "output"
		field := &types.FieldType{
			Type:  o.declare(f.Type),
			IsSet: func(obj any) bool { return present(read(obj)) },
			GetFrom: func(obj any) (any, error) {
				v := read(obj)
				if (content || v.Kind() == reflect.Pointer) && v.IsZero() {
					return nil, absent
				}
				return o.value(v), nil
			},
		}
		object.fields[name] = field
		if lacks := uncounted[absent.Field]; lacks != nil {
			field.IsSet = func(obj any) bool { return !read(obj).IsZero() || !lacks(obj.(*trace.Trace)) }
			field.GetFrom = func(obj any) (any, error) {
				if !field.IsSet(obj) {
					return nil, absent
				}
				return o.value(read(obj)), nil
			}
		}
		if content {
			lenient := *field
			lenient.GetFrom = func(obj any) (any, error) {
				if !object.fields["input"].IsSet(obj) && !object.fields["output"].IsSet(obj) {
					return nil, absent
				}
				return o.value(read(obj)), nil
			}
			object.fields[name+orEmpty] = &lenient
		}
	}
	return object
}

// present is has(): zero and false are facts, while nil and empty are not.
func present(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil()
	case reflect.String, reflect.Slice, reflect.Map:
		return v.Len() > 0
	}
	return true
}

func (o *objects) value(v reflect.Value) ref.Val {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.String:
		return types.String(v.String())
	case reflect.Bool:
		return types.Bool(v.Bool())
	case reflect.Int, reflect.Int64:
		return types.Int(v.Int())
	case reflect.Float64:
		return types.Double(v.Float())
	case reflect.Slice:
		return types.NewDynamicList(o, v.Interface())
	}
	return o.NativeToValue(v.Interface())
}

func (o *objects) NativeToValue(v any) ref.Val {
	if val, ok := v.(ref.Val); ok {
		return val
	}
	if t := o.byType[reflect.TypeOf(v)]; t != nil {
		return &object{typ: t, native: v}
	}
	return o.Registry.NativeToValue(v)
}

func (o *objects) FindStructType(name string) (*types.Type, bool) {
	if t := o.byName[name]; t != nil {
		return types.NewTypeTypeWithParam(t.cel), true
	}
	return o.Registry.FindStructType(name)
}

func (o *objects) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if t := o.byName[name]; t != nil {
		f, ok := t.fields[field]
		return f, ok
	}
	return o.Registry.FindStructFieldType(name, field)
}

// object is one of the domain's structs, or a pointer to one, as a CEL value.
type object struct {
	typ    *objectType
	native any
}

func (o *object) Type() ref.Type { return o.typ.cel }
func (o *object) Value() any     { return o.native }

func (o *object) ConvertToNative(t reflect.Type) (any, error) {
	return nil, fmt.Errorf("cannot convert %s to %s", o.typ.cel, t)
}

func (o *object) ConvertToType(t ref.Type) ref.Val {
	if t == types.TypeType {
		return o.typ.cel
	}
	return types.NewErr("cannot convert %s to %s", o.typ.cel, t.TypeName())
}

func (o *object) Equal(other ref.Val) ref.Val {
	p, ok := other.(*object)
	plain := func(o *object) any { return reflect.Indirect(reflect.ValueOf(o.native)).Interface() }
	return types.Bool(ok && reflect.DeepEqual(plain(o), plain(p)))
}

func (o *object) IsSet(name ref.Val) ref.Val {
	f := o.typ.fields[fmt.Sprint(name)]
	return types.Bool(f != nil && f.IsSet(o.native))
}

func (o *object) Get(name ref.Val) ref.Val {
	f := o.typ.fields[fmt.Sprint(name)]
	if f == nil {
		return types.NewErr("%s has no field %q", o.typ.cel, name)
	}
	v, err := f.GetFrom(o.native)
	if err != nil {
		return types.WrapErr(err)
	}
	return v.(ref.Val)
}
