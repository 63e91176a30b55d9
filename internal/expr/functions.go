package expr

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace"
)

// functions declares json(text), and first, last and named on lists.
func functions(o *objects) []cel.EnvOption {
	item := cel.TypeParamType("T")
	list, byName := []*cel.Type{cel.ListType(item)}, []*cel.Type{cel.ListType(item), cel.StringType}
	end := func(name string, index func(size types.Int) types.Int) cel.EnvOption {
		pick := func(v ref.Val, what string) ref.Val {
			l := v.(traits.Lister)
			if size := l.Size().(types.Int); size > 0 {
				return l.Get(index(size))
			}
			return types.WrapErr(&AbsentError{Field: what})
		}
		return cel.Function(name,
			cel.MemberOverload("list_"+name, list, item, cel.UnaryBinding(func(l ref.Val) ref.Val {
				return pick(l, "the "+name+" item of an empty list")
			})),
			cel.MemberOverload("list_"+name+"_named", byName, item, cel.BinaryBinding(func(l, name ref.Val) ref.Val {
				return pick(o.named(l, name), fmt.Sprintf("a step named %q", name))
			})))
	}
	return []cel.EnvOption{
		end("first", func(types.Int) types.Int { return 0 }),
		end("last", func(size types.Int) types.Int { return size - 1 }),
		cel.Function("named", cel.MemberOverload("list_named", byName, list[0], cel.BinaryBinding(o.named))),
		cel.Function("json", cel.Overload("json_string", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(o.parseJSON))),
	}
}

// named keeps the items with that name, in order. A tool's span also answers to the tool's name.
func (o *objects) named(list, name ref.Val) ref.Val {
	var found []ref.Val
	for it := list.(traits.Lister).Iterator(); it.HasNext() == types.True; {
		item, ok := it.Next().(traits.Indexer)
		if !ok {
			continue
		}
		val := item.(ref.Val)
		span, isSpan := val.Value().(trace.Span)
		if item.Get(types.String("name")) == name || isSpan && types.String(span.Tool) == name {
			found = append(found, val)
		}
	}
	return types.NewRefValList(o, found)
}

func (o *objects) parseJSON(text ref.Val) ref.Val {
	if text == types.String("") {
		return types.WrapErr(&AbsentError{Field: "the text given to json()"})
	}
	var v any
	if json.Unmarshal([]byte(text.(types.String)), &v, jsontext.AllowDuplicateNames(true)) != nil {
		return types.WrapErr(errors.New("the text given to json() is not valid JSON"))
	}
	return o.NativeToValue(v)
}

func render(val ref.Val) (string, error) {
	v := native(val)
	if s, ok := v.(string); ok {
		return s, nil
	}
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// native returns a value in a form that encodes as JSON.
func native(val ref.Val) any {
	switch v := val.(type) {
	case types.Null:
		return nil
	case types.Duration:
		return v.String()
	case *types.Optional:
		if !v.HasValue() {
			return nil
		}
		return native(v.GetValue())
	case traits.Mapper:
		members := map[string]any{}
		for it := v.Iterator(); it.HasNext() == types.True; {
			key := it.Next()
			members[fmt.Sprint(key)] = native(v.Get(key))
		}
		return members
	case traits.Lister:
		var items []any
		for it := v.Iterator(); it.HasNext() == types.True; {
			items = append(items, native(it.Next()))
		}
		return items
	}
	return val.Value()
}
