package expr

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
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
	if err := checkFixedValues(checked.NativeRep()); err != nil {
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
		if isGlobal(e, "span") {
			name, _ := keyOf(e)
			p.spanFields = append(p.spanFields, cmp.Or(name, "*"))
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

// fixedValues are all the values of the fields that have only a few.
var fixedValues = map[string][]string{
	"Span.kind":    {trace.KindAgent, trace.KindModel, trace.KindTool, trace.KindRetrieval, trace.KindEmbedding, trace.KindOther},
	"Message.role": {trace.RoleSystem, trace.RoleUser, trace.RoleAssistant, trace.RoleTool},
}

// checkFixedValues refuses a comparison that could never match, such as span.kind == "llm".
func checkFixedValues(tree *ast.AST) error {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.SelectKind)) {
		field := e.AsSelect().FieldName()
		known := fixedValues[tree.GetType(e.AsSelect().Operand().ID()).TypeName()+"."+field]
		parent, ok := e.Parent()
		if known == nil || !ok || !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, parent.AsCall().FunctionName()) {
			continue
		}
		args := parent.AsCall().Args()
		for _, other := range slices.Concat(args, args[1].AsList().Elements()) {
			if word, ok := other.AsLiteral().(types.String); ok && !slices.Contains(known, string(word)) {
				return fmt.Errorf("%s is never %q%s", field, string(word), suggest.Hint(string(word), known))
			}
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
