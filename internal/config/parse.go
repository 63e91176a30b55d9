package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one file.
const (
	maxFileSize = 1 << 20
	maxNesting  = 64
)

// readFile reads no more than it takes to know that a file is too large.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

// toText takes the encodings and line ends that editors save.
func toText(data []byte) (string, error) {
	if len(data) > maxFileSize {
		return "", errors.New("the file is larger than 1 MiB")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if i := bytes.IndexAny(data, "\x00\uFFFD"); err == nil && i >= 0 {
		err = fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", bytes.Count(data[:i], []byte("\n"))+1)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// parse returns the file's one document, which is nil when the file is empty or has a fault.
func (d *decoder) parse(data []byte) ast.Node {
	fail := func(line int, message string) ast.Node {
		d.faults = append(d.faults, Fault{File: d.file, Line: line, Message: message})
		return nil
	}
	text, err := toText(data)
	if err != nil {
		return fail(0, err.Error())
	}
	tokens := lexer.Tokenize(text)
	if at := tooDeep(tokens); at != nil {
		return fail(at.Position.Line, fmt.Sprintf("the YAML is nested more than %d deep", maxNesting))
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey()) // the decoder reports those, and goes on
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		hint := `indent with spaces, and quote a text that holds ": " or starts with punctuation`
		if strings.Contains(text, ":\u00a0") || strings.Contains(text, "\n\u00a0") {
			hint = "the file has no-break spaces (U+00A0) where it needs plain ones"
		}
		return fail(syntax.GetToken().Position.Line, "not valid YAML: "+syntax.GetMessage()+"; "+hint)
	} else if err != nil {
		return fail(0, err.Error())
	}
	var body ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return fail(line(doc.Body), "a second YAML document starts here; remove the --- above it")
		}
		body = doc.Body
	}
	if body != nil {
		d.aliases = map[*ast.AliasNode]ast.Node{}
		ast.Walk(&linker{d.aliases, map[string]ast.Node{}}, body)
	}
	return body
}

func tooDeep(tokens token.Tokens) *token.Token {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		if dashes++; t.Type != token.SequenceEntryType && t.Type != token.MappingKeyType {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		}
		if brackets+dashes > maxNesting {
			return t
		}
	}
	return nil
}

// linker points each alias at the last anchor of its name that ended before it, so none can hold itself.
type linker struct {
	aliases map[*ast.AliasNode]ast.Node
	anchors map[string]ast.Node
}

func (l *linker) Visit(n ast.Node) ast.Visitor {
	switch n := n.(type) {
	case *ast.AnchorNode:
		ast.Walk(l, n.Value)
		l.anchors[n.Name.GetToken().Value] = n.Value
		return nil
	case *ast.AliasNode:
		l.aliases[n] = l.anchors[n.Value.GetToken().Value]
	}
	return l
}
