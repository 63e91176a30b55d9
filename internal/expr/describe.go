package expr

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"github.com/tracegrade/tracegrade/internal/suggest"
)

var (
	undefinedField = regexp.MustCompile(`^undefined field '(.*?)'`)
	undeclared     = regexp.MustCompile(`^undeclared reference to '(.*?)'`)
	noOverload     = regexp.MustCompile(`^found no matching overload for '(.*?)' applied to '(.*)'`)
)

// describe puts one of CEL's errors on a line, with a suggestion where a name is unknown.
func (env *environment) describe(issue *cel.Error, tree *cel.Ast) error {
	msg := issue.Message
	if m := undefinedField.FindStringSubmatch(msg); m != nil {
		msg = fmt.Sprintf("unknown field %q", m[1])
		if owner := env.owner(tree, issue.ExprID); owner != nil {
			msg += suggest.Hint(m[1], owner.fieldNames())
		}
	} else if m := undeclared.FindStringSubmatch(msg); m != nil {
		msg = fmt.Sprintf("unknown name %q", m[1]) + env.nameHint(m[1], find(tree.NativeRep(), issue.ExprID))
	} else if m := noOverload.FindStringSubmatch(msg); m != nil {
		msg = fmt.Sprintf("%s does not apply to %s", strings.Trim(m[1], "_@"), m[2])
		if strings.Contains(m[2], "null") {
			msg += "; test for a fact with has(), as in has(trace.cost_usd)"
		} else if m[1] == operators.In && m[2] == "(string, string)" {
			msg += "; write text.contains(part)"
		}
	} else if strings.Contains(msg, "'= ") || strings.Contains(msg, "'='") {
		msg += "; compare with =="
	} else if strings.Contains(msg, "input 'and'") || strings.Contains(msg, "input 'or'") {
		msg = "write && for and, and || for or"
	}
	return fmt.Errorf("%s (at character %d)", msg, issue.Location.Column()+1)
}

// celNames has CEL's names for what Python and JavaScript call otherwise.
var celNames = map[string]string{
	"len": "size", "length": "size", "any": "exists", "some": "exists", "every": "all", "includes": "contains",
	"lower": "lowerAscii", "toLowerCase": "lowerAscii", "strip": "trim", "str": "string", "float": "double",
	"True": "true", "False": "false",
}

func (env *environment) nameHint(name string, at ast.Expr) string {
	if ours, ok := celNames[name]; ok {
		return fmt.Sprintf("; did you mean %q?", ours)
	}
	if at != nil && at.Kind() == ast.CallKind {
		known := append(slices.Collect(maps.Keys(env.Functions())), "exists", "exists_one", "filter", "map", "has")
		return suggest.Hint(name, slices.DeleteFunc(known, func(f string) bool { return strings.ContainsAny(f[:1], "_@!-") || strings.Contains(f, ".") }))
	}
	if env.objects.byName["Trace"].fields[name] != nil {
		return fmt.Sprintf("; did you mean trace.%s?", name)
	}
	return suggest.Hint(name, []string{"trace", "span", "scores", "feedback"})
}

// owner finds the struct that a failed selection was made on. CEL returns no types with an error,
// so the selection is turned into a call that fits no overload, whose error names the type.
func (env *environment) owner(tree *cel.Ast, id int64) *objectType {
	e := find(tree.NativeRep(), id)
	if e == nil || e.Kind() != ast.SelectKind {
		return nil
	}
	e.SetKindCase(nodes.NewCall(id, operators.Negate, e.AsSelect().Operand()))
	_, issues := env.Check(tree)
	for _, issue := range issues.Errors() {
		if m := noOverload.FindStringSubmatch(issue.Message); m != nil && issue.ExprID == id {
			return env.objects.byName[strings.Trim(m[2], "()")]
		}
	}
	return nil
}

func find(tree *ast.AST, id int64) (found ast.Expr) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.ID() == id {
			found = e
		}
	}))
	return found
}
