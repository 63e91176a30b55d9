package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

var nodes = ast.NewExprFactory()

// checkMixingNumbers type-checks an expression. Where CEL refuses an int beside a double, as in
// `scores.x == 0`, it converts the int and tries again.
func (env *environment) checkMixingNumbers(tree *cel.Ast) (*cel.Ast, error) {
	mended := map[int64]bool{}
	for {
		checked, issues := env.Check(tree)
		if issues.Err() == nil {
			return checked, nil
		}
		issue := issues.Errors()[0]
		m := noOverload.FindStringSubmatch(issue.Message)
		if m == nil || mended[issue.ExprID] || !mixNumbers(tree.NativeRep(), issue.ExprID, m[2]) {
			return nil, env.describe(issue, tree)
		}
		mended[issue.ExprID] = true
	}
}

func mixNumbers(tree *ast.AST, id int64, signature string) bool {
	e := find(tree, id)
	switch fn := e.AsCall().FunctionName(); strings.ReplaceAll(signature, "double", "int") {
	case "(int, int)":
		if !isArithmetic(fn) && fn != operators.Equals && fn != operators.NotEquals {
			return false
		}
		convert(tree, e, "double", 0, 1)
	case "(bool, int, int)":
		convert(tree, e, "double", 1, 2)
	case "(int, list(int))", "optional_type(int).(int)":
		convert(tree, e, "dyn", 0)
	default:
		return false
	}
	return true
}

func isArithmetic(fn string) bool {
	return slices.Contains([]string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide}, fn)
}

// convert passes the given arguments of a call through a conversion.
func convert(tree *ast.AST, call ast.Expr, to string, positions ...int) {
	args := call.AsCall().Args()
	for _, i := range positions {
		args[i] = nodes.NewCall(ast.MaxID(tree), to, args[i])
	}
}

// rewrite changes a checked tree where plain CEL would surprise, and makes its loops count their steps.
// The tree must then be checked again.
func rewrite(tree *ast.AST, o *objects) {
	kind := func(e ast.Expr) types.Kind { return tree.GetType(e.ID()).Kind() }
	allowEmpty := func(e ast.Expr) {
		sel := e.AsSelect()
		if e.Kind() != ast.SelectKind || sel.IsTestOnly() {
			return
		}
		if t := o.byName[tree.GetType(sel.Operand().ID()).TypeName()]; t != nil && t.fields[sel.FieldName()+orEmpty] != nil {
			e.SetKindCase(nodes.NewSelect(e.ID(), sel.Operand(), sel.FieldName()+orEmpty))
		}
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			countSteps(tree, e)
			return
		}
		call := e.AsCall()
		switch fn, args := call.FunctionName(), call.Args(); {
		case fn == operators.Divide: // errors / calls is a share, not a whole number
			convert(tree, e, "double", 0, 1)
		case isArithmetic(fn): // the numbers of json() are doubles
			a, b := kind(args[0]), kind(args[1])
			if a == types.DynKind && b == types.IntKind || a == types.IntKind && b == types.DynKind {
				convert(tree, e, "double", 0, 1)
			}
		case fn == "size" && call.IsMemberFunction():
			allowEmpty(call.Target())
		case fn == "size":
			allowEmpty(args[0])
		case fn == operators.Equals || fn == operators.NotEquals:
			if args[0].AsLiteral() == types.String("") || args[1].AsLiteral() == types.String("") {
				allowEmpty(args[0])
				allowEmpty(args[1])
			}
		}
	}))
}

func countSteps(tree *ast.AST, e ast.Expr) {
	loop, id := e.AsComprehension(), ast.MaxID(tree)
	condition := nodes.NewCall(id, operators.LogicalAnd, nodes.NewIdent(id+1, stepVar), loop.LoopCondition())
	e.SetKindCase(nodes.NewComprehension(e.ID(), loop.IterRange(), loop.IterVar(), loop.AccuVar(), loop.AccuInit(),
		condition, loop.LoopStep(), loop.Result()))
}
