package crio

import (
	"regexp"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
)

// imageList names the images that the node has, where CRI-O keeps them by default.
const imageList = "/var/lib/containers/storage/overlay-images/images.json"

// otherPorts returns a table for each other port of a host, which leaves that port as it was. CRI-O
// applies a prefix with no port to all ports, and only a longer prefix stops that. Its format has no way
// to say "any port", so these are the ports that the node's files and entries mention.
func (v *view) otherPorts(host string) (tables []table) {
	if strings.Contains(host, ":") {
		return nil
	}
	var names []string
	withPort := regexp.MustCompile(`[^-\w.](` + regexp.QuoteMeta(host) + `:[0-9]{1,5})\b`)
	// A port stays in the drop-in when its last mention goes, as when the kubelet removes an image.
	for _, text := range slices.Concat(v.mentions(), []string{string(v.files.Current.Read(v.dropIn(host)))}) {
		if !strings.Contains(text, host+":") {
			continue
		}
		for _, match := range withPort.FindAllStringSubmatch(text, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// A port that has an entry gets a table too, since that entry may be refused. Once it is
		// written, its drop-in is read later, and wins.
		hasEntry := slices.ContainsFunc(engine.Registries(v.in), func(r spokev1.Registry) bool { return r.Name == name })
		wouldHide := hasEntry && v.dropIn(name) < v.dropIn(host)
		if !wouldHide && !slices.ContainsFunc(v.tables, func(t table) bool { return t.Prefix == name }) {
			tables = append(tables, v.tableFor(name))
		}
	}
	return tables
}

// mentions returns the texts in which the node names registries.
func (v *view) mentions() (texts []string) {
	if v.mentioned != nil {
		return v.mentioned
	}
	for _, name := range slices.Concat(v.confFiles, v.authFiles, []string{imageList}) {
		texts = append(texts, string(v.files.Original.Read(name)))
	}
	for _, parent := range certParents {
		texts = append(texts, v.Root.List(parent+"/certs.d")...)
	}
	for _, r := range engine.Registries(v.in) {
		texts = append(texts, "/"+r.Name)
		for _, m := range r.Mirrors {
			texts = append(texts, strings.ToLower(m.URL))
		}
	}
	v.mentioned = texts
	return texts
}
