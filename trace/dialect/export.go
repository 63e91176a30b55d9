package dialect

// FromPython returns as JSON a dict, or a list of them, that Python printed. Other text is returned as it is.
func FromPython(text string) string { return string(value(text).fromPython()) }
