package docs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const reasonsPage = "docs/reference/reasons.md"

var (
	// reasonName matches what the source calls a constant, variable, field,
	// parameter, function or type that holds a reason. A rollout's phase is one.
	reasonName = regexp.MustCompile(`^[rR]eason([A-Z]\w*)?$|[a-z]Reason$|^RolloutPhase$`)
	oneWord    = regexp.MustCompile(`^"[A-Z][A-Za-z]+"$`)
)

// unseen reasons never reach a status or an event.
var unseen = []string{
	"Removed", "JobFailed", // They only choose the event that ends a Function's clean-up.
}

// composed reasons are put together as the program runs, so no literal has them.
var composed = []string{"SecretMissing"}

func TestEveryReasonIsExplained(t *testing.T) {
	given, explained := parseSource(t).reasons(), explainedReasons(t)
	// One of each form, so that the search cannot go blind unnoticed.
	for _, reason := range []string{
		"NotAccepted", "VerifyFailed", "Soaking", "Streaming", "TimedOut", "NoNodes",
		"StageEmpty", "NodesFailed", "ContractEnded", "TombstoneFailed", "QuotaExceeded",
	} {
		if given[reason] == "" {
			t.Errorf("the search no longer finds the reason %s in the source", reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(explained, reason) && !slices.Contains(unseen, reason) {
			t.Errorf("%s gives the reason %s; add a row for it to %s", given[reason], reason, reasonsPage)
		}
	}
}

func TestNoExplainedReasonIsGone(t *testing.T) {
	words := slices.Clone(composed)
	parseSource(t).inspect(func(node ast.Node) {
		if word, ok := wordOf(node); ok {
			words = append(words, word)
		}
	})
	for _, reason := range slices.Concat(explainedReasons(t), unseen) {
		if !slices.Contains(words, reason) {
			t.Errorf("the source no longer has the reason %s; remove it from %s", reason, reasonsPage)
		}
	}
}

// explainedReasons returns the first column of each table of reasons.
func explainedReasons(t *testing.T) (reasons []string) {
	t.Helper()
	for table := range strings.SplitSeq(readPage(t, reasonsPage).prose, "\n\n") {
		if !strings.HasPrefix(strings.TrimSpace(table), "| reason |") {
			continue
		}
		for row := range strings.Lines(table) {
			cell, _, _ := strings.Cut(strings.TrimPrefix(row, "|"), "|")
			for _, span := range codeSpan.FindAllStringSubmatch(cell, -1) {
				reasons = append(reasons, span[1])
			}
		}
	}
	return reasons
}

// source is the product's code. It is searched by names alone, since checking
// its types would mean loading every dependency.
type source struct {
	positions *token.FileSet
	files     []*ast.File
}

func parseSource(t *testing.T) source {
	t.Helper()
	s := source{positions: token.NewFileSet()}
	for _, name := range filesUnder(t, ".go", "api", "cli", "cmd", "hub", "internal", "node", "spoke") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(s.positions, name, read(t, name), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		s.files = append(s.files, file)
	}
	return s
}

func (s source) inspect(visit func(ast.Node)) {
	for _, file := range s.files {
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

// reasons returns each literal that is given as a reason, with one place where it is.
func (s source) reasons() map[string]string {
	slots, found := s.slots(), map[string]string{}
	s.inspect(func(node ast.Node) {
		for _, value := range slots.valuesIn(node) {
			if word, ok := wordOf(value); ok {
				found[word] = s.positions.Position(value.Pos()).String()
			}
		}
	})
	return found
}

// slots has, by name, the positions at which functions and structs take a reason.
type slots struct {
	funcs, structs map[string][]int
}

func (s source) slots() slots {
	all := slots{funcs: map[string][]int{"Eventf": {3}}, structs: map[string][]int{}}
	note := func(in map[string][]int, name string, fields *ast.FieldList) {
		var names []*ast.Ident
		for _, field := range fields.List {
			names = append(names, field.Names...)
		}
		if i := slices.IndexFunc(names, func(id *ast.Ident) bool { return isReason(id) }); i >= 0 {
			in[name] = append(in[name], i)
		}
	}
	s.inspect(func(node ast.Node) {
		switch n := node.(type) {
		case *ast.FuncDecl:
			note(all.funcs, n.Name.Name, n.Type.Params)
		case *ast.AssignStmt:
			if closure, ok := n.Rhs[0].(*ast.FuncLit); ok {
				note(all.funcs, nameOf(n.Lhs[0]), closure.Type.Params)
			}
		case *ast.TypeSpec:
			if structure, ok := n.Type.(*ast.StructType); ok {
				note(all.structs, n.Name.Name, structure.Fields)
			}
		}
	})
	return all
}

// valuesIn returns the expressions that a node uses as reasons.
func (s slots) valuesIn(node ast.Node) (values []ast.Node) {
	pick := func(list []ast.Expr, positions ...int) {
		for _, i := range positions {
			if i < len(list) {
				values = append(values, list[i])
			}
		}
	}
	switch n := node.(type) {
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if isReason(name) || isReason(n.Type) {
				pick(n.Values, i)
			}
		}
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			if isReason(target) {
				pick(n.Rhs, i)
			}
		}
	case *ast.KeyValueExpr:
		if isReason(n.Key) {
			return []ast.Node{n.Value}
		}
	case *ast.CallExpr:
		pick(n.Args, s.funcs[nameOf(n.Fun)]...)
	case *ast.CompositeLit:
		pick(n.Elts, s.structs[nameOf(n.Type)]...)
		if slice, ok := n.Type.(*ast.ArrayType); ok {
			for _, element := range n.Elts {
				if item, ok := element.(*ast.CompositeLit); ok {
					pick(item.Elts, s.structs[nameOf(slice.Elt)]...)
				}
			}
		}
	case *ast.FuncDecl:
		if isReason(n.Name) {
			return slices.Collect(ast.Preorder(n))
		}
	}
	return values
}

func isReason(expr ast.Expr) bool { return reasonName.MatchString(nameOf(expr)) }

// nameOf returns the last name in x or x.y, and "" for anything else.
func nameOf(expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// wordOf returns the text of a string literal that is one CamelCase word.
func wordOf(node ast.Node) (string, bool) {
	if literal, ok := node.(*ast.BasicLit); ok && oneWord.MatchString(literal.Value) {
		return strings.Trim(literal.Value, `"`), true
	}
	return "", false
}
