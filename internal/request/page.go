package request

import (
	"io"
	"strconv"
)

const (
	defaultPageSize = 50
	// MaxPageSize is the highest Paging.Limit.
	MaxPageSize = 1000
)

// Paging is embedded in every request for a list.
type Paging struct {
	Limit  int    `json:"limit,omitzero" doc:"Items a page, at most 1000. The default is 50."`
	Cursor string `json:"cursor,omitzero" doc:"The next field of the page before."`
}

// Size returns how many items the page may hold.
func (p Paging) Size() (int, error) {
	switch {
	case p.Limit == 0:
		return defaultPageSize, nil
	case p.Limit < 0 || p.Limit > MaxPageSize:
		return 0, Invalidf("limit must be from 1 to %d, not %d", MaxPageSize, p.Limit)
	}
	return p.Limit, nil
}

// Window reads a Paging whose cursor is a number, which is 0 on the first page.
func (p Paging) Window() (cursor, size int, err error) {
	if size, err = p.Size(); err != nil || p.Cursor == "" {
		return 0, size, err
	}
	n, err := strconv.ParseUint(p.Cursor, 10, 31)
	if err != nil {
		return 0, 0, BadCursor(p.Cursor)
	}
	return int(n), size, nil
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" doc:"The cursor of the next page. Absent on the last."`
}

// PageOf cuts a page from a list that is small enough to hold in memory.
func PageOf[T any](all []T, p Paging) (Page[T], error) {
	from, size, err := p.Window()
	if err != nil {
		return Page[T]{}, err
	}
	rest := all[min(from, len(all)):]
	if len(rest) <= size {
		return Page[T]{Items: rest}, nil
	}
	return Page[T]{Items: rest[:size], Next: strconv.Itoa(from + size)}, nil
}

// BadCursor is the error for a cursor that no page gave.
func BadCursor(cursor string) error {
	return Invalidf("cursor %q is not the next field of an earlier page", cursor)
}

// File is an answer that is downloaded as it is, and not wrapped in JSON.
type File struct {
	Name        string
	ContentType string
	Body        io.Reader
	Size        int64 // of Body
	// Notes tell the user what the format could not hold.
	Notes []string
}
