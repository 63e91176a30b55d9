package redact

import (
	"regexp"
	"slices"
	"strings"
)

// htmlCell matches the start of a table or a row, or a cell up to the end of its first text.
var htmlCell = regexp.MustCompile(`<(table|tr|dl|t[dh]|d[td])\b[^<>]*>(?:\s*<(?:b|i|a|p|em|strong|span|div|font|code|label)\b[^<>]*>)*\s*([^<]*)`)

// maxColumns bounds the work for a row of headings.
const maxColumns = 64

// htmlTables reads the cells of HTML tables and definition lists.
func (sc *scanner) htmlTables() {
	if !strings.Contains(sc.lower, "<td") && !strings.Contains(sc.lower, "<dd") {
		return
	}
	var rows [][]field
	for _, m := range htmlCell.FindAllStringSubmatchIndex(sc.lower, -1) {
		tag := sc.lower[m[2]:m[3]]
		if tag == "table" || tag == "dl" {
			sc.htmlTable(rows)
			rows = nil
			continue
		}
		if tag == "tr" || tag == "dt" || rows == nil {
			rows = append(rows, nil)
		}
		if row := &rows[len(rows)-1]; tag != "tr" && len(*row) < maxColumns {
			*row = append(*row, field{key: tag, start: m[4], end: max(m[4], skipBack(sc.s, m[5], " \t\r\n:")), exact: true})
		}
	}
	sc.htmlTable(rows)
}

// htmlTable takes cells by the headings above them, or else by the label to their left. Each cell's key is its tag.
func (sc *scanner) htmlTable(rows [][]field) {
	rows = slices.DeleteFunc(rows, func(row []field) bool { return len(row) == 0 })
	for len(rows) > 1 && len(rows[0]) == 1 && len(rows[1]) > 1 { // a title
		rows = rows[1:]
	}
	if len(rows) == 0 {
		return
	}
	if first := rows[0]; len(first) != 2 || first[1].key == "th" || roleIn("", sc.s[first[1].start:first[1].end]) != noRole {
		columns := sc.columnRoles(first)
		for _, row := range rows[1:] {
			for i, cell := range row[:min(len(row), len(columns))] {
				sc.value(columns[i], cell)
			}
		}
		if slices.ContainsFunc(columns, role.isPersonal) {
			return
		}
	}
	rows = slices.DeleteFunc(rows, func(row []field) bool { return len(row) != 2 || row[1].key == "th" })
	for some := range slices.Chunk(rows, maxColumns) {
		var labels []field
		for _, row := range some {
			labels = append(labels, row[0])
		}
		for i, r := range sc.columnRoles(labels) {
			sc.value(r, some[i][1])
		}
	}
}
