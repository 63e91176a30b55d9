package redact

import "strings"

// tables reads CSV, tab-separated and Markdown tables, in which a column's heading is the key of its
// cells, and Markdown rows of a label and a value.
func (sc *scanner) tables() {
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
	row, useful := cells(line, start, separator), false
	for _, cell := range row {
		key := sc.s[cell.start:cell.end]
		if key == "" || strings.Count(key, " ") > 3 {
			return "", nil
		}
		headings = append(headings, roleIn("", key))
	}
	for i, r := range headings {
		if r == holdsAnyName && personSigns.MatchString(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(line))+separator, separator, ":")) {
			headings[i] = holdsPerson
		}
		useful = useful || r != noRole
	}
	if separator == "|" && len(row) == 2 && headings[0] != noRole && headings[1] == noRole && !isVocabulary(wordAt(sc.s, row[1].start)) {
		sc.value(headings[0], row[1])
		return "", nil
	}
	if !useful || len(row) < 2 || separator != "|" && strings.Contains(line, separator+" ") && strings.HasSuffix(strings.TrimSpace(line), ".") {
		return "", nil
	}
	return separator, headings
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
