package fleet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

const natsPassword = "nats-s3cret"

// cluster is three NATS servers, with credentials and TLS, and the engine as an outside ClickHouse.
type cluster struct {
	t      *testing.T
	dir    string
	nats   []*process
	engine *process
	db     database
	nodes  []*node
}

// node is a tracegrade process with links of its own, which can be cut or delayed.
type node struct {
	*process
	links map[string][]*toxiproxy.Proxy // to "nats" and "clickhouse"
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, dir: t.TempDir()}
	c.writeCertificate()
	routes := []string{freeAddress(), freeAddress(), freeAddress()}
	for i, route := range routes {
		name, address := fmt.Sprint("nats-", i), freeAddress()
		config := filepath.Join(c.dir, name+".conf")
		must(t, os.WriteFile(config, fmt.Appendf(nil, `
			server_name: %q
			listen: %q
			authorization {user: tracegrade, password: %q}
			tls {cert_file: %q, key_file: %q}
			jetstream {store_dir: %q}
			cluster {name: fleet, listen: %q, routes: ["nats://%s"], no_advertise: true}`,
			name, address, natsPassword, c.path("cert.pem"), c.path("key.pem"), c.path("nats", name),
			route, strings.Join(routes, `", "nats://`)), 0o600))
		c.nats = append(c.nats, launch(t, name, address, nil, natsServer, "-c", config))
	}
	address := freeAddress()
	c.engine = launch(t, "clickhouse", address, nil, tracegrade, "engine", "run", "--data-dir", c.dir, "--port", port(address))
	c.db = connect(t, c.dir)
	return c
}

func (c *cluster) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }

func (c *cluster) writeCertificate() {
	public, private, err := ed25519.GenerateKey(nil)
	must(c.t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(c.t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(c.t, err)
	must(c.t, os.WriteFile(c.path("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(c.t, os.WriteFile(c.path("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

// add starts one more process in a role, without waiting for it.
func (c *cluster) add(role, config string, env ...string) *node {
	n := &node{links: map[string][]*toxiproxy.Proxy{}}
	link := func(to string, upstream *process) string {
		proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), to, freeAddress(), upstream.address)
		must(c.t, proxy.Start())
		c.t.Cleanup(proxy.Stop)
		n.links[to] = append(n.links[to], proxy)
		return proxy.Listen
	}
	var urls []string
	for _, server := range c.nats {
		urls = append(urls, "tls://tracegrade:"+natsPassword+"@"+link("nats", server))
	}
	env = append(env,
		"TRACEGRADE_CLICKHOUSE_DSN="+strings.Replace(c.db.dsn, c.engine.address, link("clickhouse", c.engine), 1),
		"TRACEGRADE_NATS_URL="+strings.Join(urls, ","),
		"TRACEGRADE_NATS_CA_FILE="+c.path("cert.pem"),
		"TRACEGRADE_NATS_REPLICAS=3")
	n.process = serve(c.t, fmt.Sprint(role, "-", len(c.nodes)), config, env, "--roles", role)
	c.nodes = append(c.nodes, n)
	return n
}

func (c *cluster) awaitReady() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.awaitReady()
	}
}
