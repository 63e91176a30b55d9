package server

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/tracegrade/tracegrade/ingest/collector"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/server/access"
)

// The roles. A process has all four unless told otherwise.
const (
	RoleIngest  = "ingest"
	RoleSampler = "sampler"
	RoleWorker  = "worker"
	RoleAPI     = "api"
)

var allRoles = []string{RoleIngest, RoleSampler, RoleWorker, RoleAPI}

// Settings say where things run. Each is a variable, such as TRACEGRADE_DATA_DIR.
type Settings struct {
	Config     string // empty is the built-in rules
	DataDir    string `split_words:"true"`
	Listen     string
	GRPCListen string `split_words:"true"` // empty is off
	Roles      []string

	TLSCertFile string `split_words:"true"`
	TLSKeyFile  string `split_words:"true"`

	// Each of these five can also be read from the file that its variable with _FILE names.
	Token         string
	IngestToken   string `split_words:"true"`
	ReadToken     string `split_words:"true"`
	ClickhouseDSN string `split_words:"true"` // empty is the embedded engine
	NatsURL       string `split_words:"true"` // empty is the embedded server

	NatsCredsFile string `split_words:"true"`
	NatsCAFile    string `split_words:"true"`
	NatsCertFile  string `split_words:"true"`
	NatsKeyFile   string `split_words:"true"`
	NatsReplicas  int    `split_words:"true"`
	NatsPrefix    string `split_words:"true"`

	// OIDC names a provider through which people sign in. Its secret can come from a file too.
	OIDC access.Provider

	// Collector names an OpenTelemetry Collector's tables to read. Its DSN can come from a file too.
	Collector collector.Options

	EngineMemoryMB int64 `split_words:"true"` // zero is the engine's default
	WorkerSlots    int   `split_words:"true"`
}

// Defaults returns the settings of an empty environment.
func Defaults() Settings {
	return Settings{
		DataDir:     "tracegrade-data",
		Listen:      "127.0.0.1:4318",
		GRPCListen:  "127.0.0.1:4317",
		Roles:       slices.Clone(allRoles),
		WorkerSlots: 1024,
	}
}

// FromEnv returns the defaults with the TRACEGRADE_ variables over them.
func FromEnv() (Settings, error) {
	s := Defaults()
	if err := envconfig.Process("tracegrade", &s); err != nil {
		return s, err
	}
	for name, secret := range map[string]*string{
		"TOKEN": &s.Token, "INGEST_TOKEN": &s.IngestToken, "READ_TOKEN": &s.ReadToken,
		"CLICKHOUSE_DSN": &s.ClickhouseDSN, "NATS_URL": &s.NatsURL, "COLLECTOR_DSN": &s.Collector.DSN,
		"OIDC_CLIENT_SECRET": &s.OIDC.ClientSecret,
	} {
		if err := readSecret("TRACEGRADE_"+name, secret); err != nil {
			return s, err
		}
	}
	return s, nil
}

func readSecret(variable string, secret *string) error {
	path := os.Getenv(variable + "_FILE")
	if path == "" {
		return nil
	}
	if *secret != "" {
		return fmt.Errorf("set %s or %[1]s_FILE, not both", variable)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%s_FILE: %w", variable, err)
	}
	// An empty secret would quietly mean no token, or the embedded engines.
	if *secret = strings.TrimSpace(string(text)); *secret == "" {
		return fmt.Errorf("%s_FILE: %s is empty", variable, path)
	}
	return nil
}

func (s *Settings) check() error {
	for i, role := range s.Roles {
		s.Roles[i] = strings.ToLower(strings.TrimSpace(role))
		if !slices.Contains(allRoles, s.Roles[i]) {
			return fmt.Errorf("%q is not one of the roles %s%s", role, strings.Join(allRoles, ", "), suggest.Hint(role, allRoles))
		}
	}
	switch {
	case len(s.Roles) == 0:
		return fmt.Errorf("name at least one of the roles %s", strings.Join(allRoles, ", "))
	case s.Listen == "" || s.DataDir == "":
		return errors.New("the listen address and the data folder cannot be empty")
	case (s.TLSCertFile == "") != (s.TLSKeyFile == ""):
		return errors.New("set both TRACEGRADE_TLS_CERT_FILE and TRACEGRADE_TLS_KEY_FILE, or neither")
	case s.WorkerSlots < 1:
		return errors.New("TRACEGRADE_WORKER_SLOTS must be at least 1")
	case s.ClickhouseDSN != "" && s.NatsURL == "" && s.has(RoleSampler) != s.has(RoleWorker):
		return errors.New("the sampler and worker roles in separate processes need a NATS that they share: set TRACEGRADE_NATS_URL")
	}
	return nil
}

func (s *Settings) has(role string) bool { return slices.Contains(s.Roles, role) }
