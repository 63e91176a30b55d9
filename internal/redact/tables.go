package redact

import (
	"regexp"
	"slices"
	"strings"
)

// tables reads CSV, tab-separated and Markdown tables, in which a column's heading is the key of its
// cells, and Markdown rows of a label and a value.
func (sc *scanner) tables() {
	sc.inserts()
	sc.queryResults()
	sc.htmlTables()
	var separator string
	var headings []role
	offset := 0
	for line := range strings.Lines(sc.s) {
		start := offset
		offset += len(line)
		if headings != nil {
			if row := cells(line, start, separator); len(row) == len(headings) {
				for i, cell := range row {
					cell.exact = headings[i] != holdsName // a sentence with commas can pass for a row
					sc.value(headings[i], cell)
				}
				continue
			}
		}
		separator, headings = sc.headings(line, start)
	}
}

// headings returns the roles of a line's cells if it can be a table's first, and has a role of interest.
func (sc *scanner) headings(line string, start int) (separator string, headings []role) {
	i := strings.IndexAny(line, "|\t,;")
	if i < 0 || i > 40 || len(line) > 400 || strings.ContainsAny(line, ":{[=") {
		return "", nil
	}
	separator = line[i : i+1]
	row := cells(line, start, separator)
	for _, cell := range row {
		key := sc.s[cell.start:cell.end]
		if key == "" || isDigit(key[0]) && hasLetter(key) || strings.Count(key, " ") > 3 {
			return "", nil
		}
	}
	headings = sc.columnRoles(row)
	useful := slices.ContainsFunc(headings, func(r role) bool { return r != noRole })
	if separator == "|" && len(row) == 2 && headings[0] != noRole && headings[1] == noRole && !isVocabulary(wordAt(sc.s, row[1].start)) {
		sc.value(headings[0], row[1])
		return "", nil
	}
	if !useful || len(row) < 2 || separator != "|" && strings.Contains(line, separator+" ") && strings.HasSuffix(strings.TrimSpace(line), ".") {
		return "", nil
	}
	return separator, headings
}

// columnRoles returns the role of each heading. "Name" is a person's if another heading says so.
func (sc *scanner) columnRoles(headings []field) []role {
	columns, asKeys := make([]role, len(headings)), ""
	for i, cell := range headings {
		columns[i] = roleIn("", sc.s[cell.start:cell.end])
		asKeys += strings.ReplaceAll(sc.lower[cell.start:cell.end], " ", "_") + ": "
	}
	if i := slices.Index(columns, holdsAnyName); i >= 0 && (personSigns.MatchString(asKeys) || contactSigns.MatchString(asKeys)) {
		columns[i] = holdsPerson
	}
	return columns
}

var (
	insert      = regexp.MustCompile(`insert into \S+? ?\(([^()]{1,400})\)\s*values`)
	columnList  = regexp.MustCompile(`^["']: ?\[([^\[\]{}]{1,800})\],[^\[\]{}]{0,80}?(?:\[[\d,\s]*\],\s*)?["'](?:rows|data|values|records|results)["']: ?\[`)
	listedRow   = regexp.MustCompile(`^,?\s*[(\[]((?:'[^']*'|"[^"]*"|[^()\[\]'"])*)[)\]]`)
	listedValue = regexp.MustCompile(`'((?:[^']|'')*)'|"([^"]*)"|[^,\s]+`)
)

// inserts reads the rows of SQL's INSERT by its list of columns.
func (sc *scanner) inserts() {
	if !strings.Contains(sc.lower, "insert into") {
		return
	}
	for _, m := range insert.FindAllStringSubmatchIndex(sc.lower, -1) {
		sc.rows(sc.s[m[2]:m[3]], m[1])
	}
}

// queryResults reads {"columns": […], "rows": [[…]]}, as database tools answer.
func (sc *scanner) queryResults() {
	for _, key := range []string{"columns", "headers"} {
		for i := 0; ; {
			n := strings.Index(sc.lower[i:], key)
			if n < 0 {
				break
			}
			i += n + len(key)
			if m := columnList.FindStringSubmatch(ahead(sc.s, i, maxValue)); m != nil {
				sc.rows(m[1], i+len(m[0]))
			}
		}
	}
}

// rows reads the bracketed rows from i on, whose keys are the columns, separated by commas.
func (sc *scanner) rows(columns string, i int) {
	keys := strings.Split(columns, ",")
	for {
		row := listedRow.FindStringSubmatchIndex(ahead(sc.s, i, maxValue))
		if row == nil {
			return
		}
		start := i + row[2]
		for n, v := range listedValue.FindAllStringSubmatchIndex(sc.s[start:i+row[3]], len(keys)) {
			if key := strings.Trim(keys[n], " \r\n\"'`"); max(v[2], v[4]) >= 0 { // in either kind of quotes
				sc.value(roleIn("", key), field{key: key, start: start + max(v[2], v[4]), end: start + max(v[3], v[5]), exact: true})
			}
		}
		i += row[1]
	}
}

// cells splits a line that starts at the given offset, except inside quotes.
func cells(line string, offset int, separator string) []field {
	var row []field
	line = strings.TrimRight(line, " \r\n")
	from, quoted := 0, false
	if separator == "|" {
		line = strings.TrimSuffix(line, "|")
		from = skip(line, 0, " |")
	}
	for i := from; i <= len(line); i++ {
		if quoted = quoted != (at(line, i) == '"'); i == len(line) || !quoted && line[i] == separator[0] {
			start := min(i, skip(line, from, " \"*-"))
			row = append(row, field{start: offset + start, end: offset + max(start, skipBack(line, i, " \"*")), exact: true})
			from = i + 1
		}
	}
	return row
}
