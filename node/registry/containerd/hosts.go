package containerd

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

const hostsName = "hosts.toml"

// hosts is what a hosts.toml says: the servers of one registry, in the order in which they are tried.
type hosts struct {
	mirrors []endpoint

	// last is the top level of the file.
	last endpoint
}

func (h hosts) all() []endpoint { return append(slices.Clone(h.mirrors), h.last) }

// endpoint is one server in a hosts.toml.
type endpoint struct {
	// url is empty where containerd works it out from the image's name.
	url          string
	capabilities []string
	overridePath bool
	skipVerify   bool
	dialTimeout  string
	headers      map[string][]string

	// cas and clients are the names of files. A client's second is empty if the first has the key too.
	cas     []string
	clients [][2]string

	// rewrite is known only to the containerd of k3s and RKE2.
	rewrite map[string]string
}

// mode keeps a file with headers private, since one may be a login.
func (h hosts) mode() fs.FileMode {
	if slices.ContainsFunc(h.all(), func(e endpoint) bool { return len(e.headers) > 0 }) {
		return 0o600
	}
	return 0o644
}

// checkTables returns an error if the node's containerd could not parse the table of a mirror. Only one that
// the administrator's file source names in another way can be such a mirror.
func (h hosts) checkTables(node spokev1.NodeInfo, source string) error {
	if engine.Before(node, 2, 0) && slices.ContainsFunc(h.mirrors, func(e endpoint) bool { return strings.ContainsAny(e.url, "[]") }) {
		return task.Errorf(reasons.RuntimeConfigInvalid, "%s has a mirror with an IPv6 address, which containerd 1.x cannot parse in the name of a table; use a DNS name", source)
	}
	return nil
}

// text writes the file by hand, because the order of its tables is the order of the mirrors.
func (h hosts) text() []byte {
	out := bytes.NewBufferString(engine.Banner)
	if h.last.url != "" {
		fmt.Fprintf(out, "server = %s\n", engine.QuoteTOML(h.last.url))
	}
	h.last.write(out, "")
	if len(h.mirrors) == 0 {
		// Before 1.7.32, containerd discards a file that has no such table.
		out.WriteString("\n[host]\n")
	}
	for _, e := range h.mirrors {
		table := "host." + engine.QuoteTOML(e.url)
		fmt.Fprintf(out, "\n[%s]\n", table)
		e.write(out, table+".")
	}
	return out.Bytes()
}

// write puts the names of inner tables after parent.
func (e endpoint) write(out *bytes.Buffer, parent string) {
	if len(e.capabilities) > 0 {
		fmt.Fprintf(out, "capabilities = %s\n", list(e.capabilities))
	}
	if e.overridePath {
		out.WriteString("override_path = true\n")
	}
	if len(e.cas) > 0 {
		fmt.Fprintf(out, "ca = %s\n", oneOrList(e.cas))
	}
	if len(e.clients) == 1 && e.clients[0][1] == "" {
		fmt.Fprintf(out, "client = %s\n", engine.QuoteTOML(e.clients[0][0]))
	} else if len(e.clients) > 0 {
		var pairs []string
		for _, pair := range e.clients {
			pairs = append(pairs, list(pair[:]))
		}
		fmt.Fprintf(out, "client = [%s]\n", strings.Join(pairs, ", "))
	}
	if e.skipVerify {
		out.WriteString("skip_verify = true\n")
	}
	if e.dialTimeout != "" {
		fmt.Fprintf(out, "dial_timeout = %s\n", engine.QuoteTOML(e.dialTimeout))
	}
	if len(e.headers) > 0 {
		fmt.Fprintf(out, "\n[%sheader]\n", parent)
	}
	for _, name := range headerOrder(e.headers) {
		fmt.Fprintf(out, "%s = %s\n", key(name), oneOrList(e.headers[name]))
	}
	if len(e.rewrite) > 0 {
		fmt.Fprintf(out, "\n[%srewrite]\n", parent)
	}
	for _, pattern := range slices.Sorted(maps.Keys(e.rewrite)) {
		fmt.Fprintf(out, "%s = %s\n", key(pattern), engine.QuoteTOML(e.rewrite[pattern]))
	}
}

// headerOrder puts the login last.
func headerOrder(headers map[string][]string) []string {
	names := slices.Sorted(maps.Keys(headers))
	if at := slices.Index(names, authorization); at >= 0 {
		names = append(slices.Delete(names, at, at+1), authorization)
	}
	return names
}

var bareKey = regexp.MustCompile(`^[-\w]+$`)

func key(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return engine.QuoteTOML(name)
}

func list(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = engine.QuoteTOML(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func oneOrList(values []string) string {
	if len(values) == 1 {
		return engine.QuoteTOML(values[0])
	}
	return list(values)
}
