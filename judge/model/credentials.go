package model

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tracegrade/tracegrade/internal/post"
)

// loadKey reads the key from where the config says. There is no default place, so that one provider's
// key is never sent to another.
func (m *Model) loadKey() error {
	var key, source string
	switch {
	case m.cfg.APIKeyEnv != "":
		key, source = os.Getenv(m.cfg.APIKeyEnv), m.cfg.APIKeyEnv
		if key == "" {
			return fmt.Errorf("%s is not set", source)
		}
	case m.cfg.APIKeyFile != "":
		data, err := os.ReadFile(m.cfg.APIKeyFile)
		if err != nil {
			return err
		}
		key, source = strings.TrimPrefix(string(data), "\ufeff"), m.cfg.APIKeyFile
	case m.cfg.BaseURL == openAIURL:
		return errors.New("give it api_key_env or api_key_file")
	default:
		return nil
	}
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("%s must hold the key alone, on one line of plain text", source)
	}
	m.key.Store(&key)
	return nil
}

// loadHeaders gathers the extra headers. Those from the variable are taken to be secret.
func (m *Model) loadHeaders() (err error) {
	if m.header, err = post.HeadersFrom(m.cfg.HeadersEnv); err != nil {
		return err
	}
	for name, values := range m.header {
		for _, value := range values {
			if err := checkHeader(name, value); err != nil {
				return fmt.Errorf("%s: %w", m.cfg.HeadersEnv, err)
			}
			m.headerSecrets = append(m.headerSecrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for name, value := range m.cfg.Headers {
		if m.header.Get(name) == "" {
			m.header.Set(name, value)
		}
	}
	return nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
		return errors.New("a header needs a name with no spaces, and a value on one line")
	case slices.Contains([]string{"Host", "Content-Length", "Content-Type", "Accept-Encoding"}, http.CanonicalHeaderKey(name)):
		return fmt.Errorf("the header %s cannot be set", name)
	}
	return nil
}

// without replaces the secrets of at least a length in text.
func without(secrets []string, length int, text string) string {
	for _, secret := range secrets {
		if len(secret) >= length {
			text = strings.ReplaceAll(text, secret, "[key]")
		}
	}
	return text
}
