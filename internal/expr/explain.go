package expr

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
)

// longText is the length past which Explain leaves a text out.
const longText = 60

// fact is a single value that an expression reads, such as trace.cost_usd or size(trace.messages).
type fact struct {
	source  string
	program func() (*Program, error)
}

// Explain lists the values that the expression reads, as in "trace.tool_errors is 2".
func (p *Program) Explain(v Vars) string {
	var parts []string
	for _, f := range p.facts {
		program, err := f.program()
		if err != nil {
			continue
		}
		val, err := program.eval(v)
		if err != nil {
			continue
		}
		text, _ := render(val)
		if val.Type() == types.StringType {
			if len(text) > longText {
				continue
			}
			text = `"` + text + `"`
		}
		parts = append(parts, f.source+" is "+text)
	}
	return strings.Join(parts, ", ")
}

// lookups returns the source of each selection, index and size in a tree that has not been rewritten.
func lookups(tree *ast.AST) map[int64]string {
	sources := map[int64]string{}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if fn := e.AsCall().FunctionName(); e.Kind() == ast.SelectKind || fn == operators.Index || fn == "size" {
			sources[e.ID()], _ = parser.Unparse(e, tree.SourceInfo())
		}
	}))
	return sources
}

// facts picks the lookups that give one plain value. Those that need a loop's variable will not compile.
func facts(tree *ast.AST, sources map[int64]string, scope Scope) []fact {
	plain := []types.Kind{types.BoolKind, types.IntKind, types.DoubleKind, types.StringKind}
	var found []fact
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		source := sources[e.ID()]
		if source == "" || !slices.Contains(plain, tree.GetType(e.ID()).Kind()) ||
			slices.ContainsFunc(found, func(f fact) bool { return f.source == source }) {
			return
		}
		found = append(found, fact{source, sync.OnceValues(func() (*Program, error) { return Compile(source, scope) })})
	}))
	return found
}
