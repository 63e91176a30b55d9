package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/trace"
)

type environment struct {
	*cel.Env
	objects *objects
}

var sharedEnvironment = sync.OnceValues(func() (*environment, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	o := &objects{Registry: registry, byName: map[string]*objectType{}, byType: map[reflect.Type]*objectType{}}
	numbers := cel.MapType(cel.StringType, cel.DoubleType)
	env, err := cel.NewEnv(append(functions(o),
		cel.OptionalTypes(cel.OptionalTypesVersion(1)), // later versions have a first and last of their own
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(),
		cel.CustomTypeProvider(o), cel.CustomTypeAdapter(o),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Variable("trace", o.declare(reflect.TypeFor[trace.Trace]())),
		cel.Variable("span", o.declare(reflect.TypeFor[trace.Span]())),
		cel.Variable("scores", numbers),
		cel.Variable("feedback", numbers),
		cel.Variable(stepVar, cel.BoolType),
	)...)
	return &environment{Env: env, objects: o}, err
})

// Compile parses and type-checks an expression. An unknown field, function or scorer is an error.
func Compile(source string, scope Scope) (*Program, error) {
	source = strings.TrimSpace(source)
	if source == "" {
		return nil, errors.New("the expression is empty")
	}
	env, err := sharedEnvironment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, env.describe(issues.Errors()[0], parsed)
	}
	p := &Program{source: source, lookups: lookups(parsed.NativeRep())}
	checked, err := env.checkMixingNumbers(parsed)
	if err != nil {
		return nil, err
	}
	if err := p.checkScope(checked.NativeRep(), scope); err != nil {
		return nil, err
	}
	p.facts = facts(checked.NativeRep(), p.lookups, scope)
	rewrite(checked.NativeRep(), env.objects)
	if checked, err = env.checkMixingNumbers(checked); err != nil {
		return nil, err
	}
	p.result = checked.OutputType()
	if p.program, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize)); err != nil {
		return nil, err
	}
	return p, nil
}

// CompileBool is Compile for a condition.
func CompileBool(source string, scope Scope) (*Program, error) {
	return compileAs(source, scope, "true or false", types.BoolKind)
}

// CompileNumber is Compile for an expression that Number will evaluate.
func CompileNumber(source string, scope Scope) (*Program, error) {
	return compileAs(source, scope, "true, false or a number", types.BoolKind, types.IntKind, types.DoubleKind)
}

func compileAs(source string, scope Scope, want string, kinds ...types.Kind) (*Program, error) {
	p, err := Compile(source, scope)
	if err == nil && p.result.Kind() != types.DynKind && !slices.Contains(kinds, p.result.Kind()) {
		return nil, fmt.Errorf("the result has type %s, and must be %s", p.result, want)
	}
	return p, err
}

// checkScope notes what is read, and refuses span and scores where they would always be absent.
func (p *Program) checkScope(tree *ast.AST, scope Scope) error {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if isGlobal(e, "span") && !scope.Span {
			return errors.New("span is known only at level span; trace.spans has them all")
		}
		if isGlobal(e, "trace") {
			name, _ := keyOf(e)
			p.fields = append(p.fields, cmp.Or(name, "*"))
		}
		if !isGlobal(e, "scores") {
			continue
		}
		name, ok := keyOf(e)
		p.scores = append(p.scores, cmp.Or(name, "*"))
		if ok && !slices.Contains(scope.Scores, name) {
			return fmt.Errorf("scores has no %q here: it holds the trace-level rules that have no sample, and for such a rule only those above it%s",
				name, suggest.Hint(name, scope.Scores))
		}
	}
	return nil
}

// isGlobal reports whether e is the variable with that name, and not a loop's variable that hides it.
func isGlobal(e ast.NavigableExpr, name string) bool {
	if e.Kind() != ast.IdentKind || e.AsIdent() != name {
		return false
	}
	for inner := e; ; {
		outer, ok := inner.Parent()
		if !ok {
			return true
		}
		if outer.Kind() == ast.ComprehensionKind {
			if loop := outer.AsComprehension(); loop.IterVar() == name && loop.IterRange().ID() != inner.ID() {
				return false
			}
		}
		inner = outer
	}
}

// keyOf returns the constant key with which a map is read: m.key, m["key"] or "key" in m.
func keyOf(m ast.NavigableExpr) (string, bool) {
	parent, ok := m.Parent()
	if !ok {
		return "", false
	}
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	call := parent.AsCall()
	if slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect, operators.In}, call.FunctionName()) {
		for _, arg := range call.Args() {
			if key, ok := arg.AsLiteral().(types.String); ok {
				return string(key), true
			}
		}
	}
	return "", false
}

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
	} else if strings.Contains(msg, "'= ") || strings.Contains(msg, "'='") {
		msg += "; compare with =="
	} else if strings.Contains(msg, "input 'and'") || strings.Contains(msg, "input 'or'") {
		msg = "write && for and, and || for or"
	}
	return fmt.Errorf("%s (at character %d)", msg, issue.Location.Column()+1)
}

func (env *environment) nameHint(name string, at ast.Expr) string {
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
