package post

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// HeadersFrom reads a variable in the format of OTEL_EXPORTER_OTLP_HEADERS.
func HeadersFrom(variable string) (http.Header, error) {
	header := http.Header{}
	if variable == "" {
		return header, nil
	}
	list := strings.Trim(os.Getenv(variable), ", \r\n")
	if list == "" {
		return nil, fmt.Errorf("%s is not set", variable)
	}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if name = strings.TrimSpace(name); !found || err != nil || name == "" || strings.ContainsAny(name, ": ") {
			return nil, fmt.Errorf("%s must hold name=value pairs, separated by commas", variable)
		}
		header.Add(name, value)
	}
	return header, nil
}
