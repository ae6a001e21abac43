package containerd

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/task"
)

// hostTable is a server in a hosts.toml, as it is written. The untyped fields are a string or a list.
type hostTable struct {
	Capabilities []string          `toml:"capabilities"`
	OverridePath bool              `toml:"override_path"`
	SkipVerify   bool              `toml:"skip_verify"`
	DialTimeout  string            `toml:"dial_timeout"`
	CA           any               `toml:"ca"`
	Client       any               `toml:"client"`
	Header       map[string]any    `toml:"header"`
	Rewrite      map[string]string `toml:"rewrite"`
}

// parseHosts reads the text of the hosts.toml name. It returns an error if the node's containerd would
// discard it.
func parseHosts(node spokev1.NodeInfo, name string, text []byte) (h hosts, _ error) {
	var file struct {
		hostTable
		Server string               `toml:"server"`
		Host   map[string]hostTable `toml:"host"`
	}
	if err := decode(node, name, text, &file); err != nil {
		return h, err
	}
	hasHost := len(file.Host) > 0 || slices.ContainsFunc(tables(text), func(table []string) bool { return table[0] == "host" })
	var errs []error
	if !hasHost && engine.Before(node, 1, 7, 32) {
		errs = append(errs, errors.New("this version needs a [host] table, even an empty one"))
	}
	for _, address := range mirrorNames(node, text, file.Host) {
		mirror, err := file.Host[address].endpoint(node, address, path.Dir(name))
		h.mirrors, errs = append(h.mirrors, mirror), append(errs, err)
	}
	last, err := file.endpoint(node, file.Server, path.Dir(name))
	h.last = last
	for _, err := range append(errs, err) {
		if err != nil {
			return hosts{}, task.Errorf(reasons.RuntimeConfigInvalid, "containerd discards %s: %w; fix it by hand", name, err)
		}
	}
	return h, nil
}

// mirrorNames returns the keys of all that containerd takes for mirrors, in order. From 2.0 those are only
// the ones that a table header names. 1.x takes inline tables and dotted keys too.
func mirrorNames(node spokev1.NodeInfo, text []byte, all map[string]hostTable) (names []string) {
	if !engine.Before(node, 2, 0) {
		for _, table := range tables(text) {
			if len(table) > 1 && table[0] == "host" && !slices.Contains(names, table[1]) {
				names = append(names, table[1])
			}
		}
		return names
	}
	// The names within `host = {...}` have no position, and stay sorted.
	keys := keysOf(text)
	position := func(name string) int {
		return slices.IndexFunc(keys, func(key []string) bool { return len(key) > 1 && key[0] == "host" && key[1] == name })
	}
	names = slices.Sorted(maps.Keys(all))
	slices.SortStableFunc(names, func(a, b string) int { return position(a) - position(b) })
	return names
}

// endpoint makes the names of files absolute. Its errors quote nothing, since a value may be a password.
func (t hostTable) endpoint(node spokev1.NodeInfo, address, dir string) (endpoint, error) {
	if address != "" && !strings.HasPrefix(address, "http") {
		address = "https://" + address
	}
	e := endpoint{
		url: address, capabilities: t.Capabilities, overridePath: t.OverridePath, skipVerify: t.SkipVerify,
		dialTimeout: t.DialTimeout, rewrite: t.Rewrite, headers: map[string][]string{},
	}
	if _, err := url.Parse(address); err != nil {
		return e, errors.New("the URL of a server is not valid")
	}
	known := []string{"pull", "resolve", "push"}
	if !engine.Before(node, 2, 2) {
		known = append(known, "referrers")
	}
	for _, capability := range t.Capabilities {
		if !slices.Contains(known, strings.ToLower(capability)) {
			return e, errors.New("capabilities has one that this version does not know")
		}
	}
	if _, err := time.ParseDuration(t.DialTimeout); t.DialTimeout != "" && err != nil {
		return e, errors.New("dial_timeout is not a duration")
	}
	var ok bool
	for name, value := range t.Header {
		if e.headers[name], ok = stringsOf(value); !ok {
			return e, errors.New("a header is neither a string nor a list of them")
		}
	}
	cas, ok := stringsOf(t.CA)
	if !ok {
		return e, errors.New("ca is neither a string nor a list of them")
	}
	for _, name := range cas {
		e.cas = append(e.cas, inDir(dir, name))
	}
	var err error
	e.clients, err = clientsOf(t.Client, dir)
	return e, err
}

func clientsOf(value any, dir string) (clients [][2]string, _ error) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for i, item := range items {
		_, isPair := item.([]any)
		names, ok := stringsOf(item)
		if !ok || isPair && len(names) != 2 {
			return nil, fmt.Errorf("client number %d is neither a file nor a pair of files", i+1)
		}
		names = append(names, "")
		clients = append(clients, [2]string{inDir(dir, names[0]), inDir(dir, names[1])})
	}
	return clients, nil
}

func stringsOf(value any) (values []string, ok bool) {
	switch value := value.(type) {
	case nil:
	case string:
		values = []string{value}
	case []any:
		for _, item := range value {
			text, ok := item.(string)
			if !ok {
				return nil, false
			}
			values = append(values, text)
		}
	default:
		return nil, false
	}
	return values, true
}

func inDir(dir, name string) string {
	if name == "" || path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}
