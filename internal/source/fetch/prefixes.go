package fetch

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/hubward/hubward/internal/source"
)

// Prefixes are the addresses under which sources may lie. A prefix covers whole path
// segments, so https://example.com/a does not cover https://example.com/ab.
type Prefixes []string

// Check returns an error unless a source lies under a prefix. A nil receiver allows all.
func (p *Prefixes) Check(ref source.Ref) error {
	address := ref.URL
	switch {
	case !strings.HasPrefix(address, ociScheme):
	case ref.Chart != "":
		address += "/" + ref.Chart
	default:
		address, _ = splitTag(address)
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	return p.check(parsed)
}

func (p *Prefixes) check(address *url.URL) error {
	if p == nil || slices.ContainsFunc(*p, func(prefix string) bool { return covers(prefix, address) }) {
		return nil
	}
	return fmt.Errorf("%s://%s%s is not under the hub chart's sources.allowedPrefixes", address.Scheme, address.Host, address.Path)
}

func covers(prefix string, address *url.URL) bool {
	allowed, err := url.Parse(prefix)
	// Servers differ in how they read dot segments, so an address that has any is under no prefix.
	unclear := strings.ContainsAny(address.Path, `\;%`) || slices.Contains(strings.Split(address.Path, "/"), "..")
	return err == nil && !unclear && allowed.Scheme == address.Scheme && strings.EqualFold(allowed.Host, address.Host) &&
		strings.HasPrefix(path.Clean("/"+address.Path)+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
}
