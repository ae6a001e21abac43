package crio

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/node/registry/engine"
	"github.com/hubward/hubward/node/registry/route"
)

// FuzzRegistriesConf holds that CRI-O reads from the agent's drop-in what was meant, and that this keeps the
// block, the location and the mirrors of the administrator's table, whatever text that has.
func FuzzRegistriesConf(f *testing.F) {
	for _, seed := range []string{
		"unqualified-search-registries = ['quay.a.io']\nshort-name-mode = 'enforcing'\n[aliases]\nweb = 'a.io/web'\n",
		"[[registry]]\nprefix = 'quay.a.io'\nlocation = 'gap.io/a/'\nmirror-by-digest-only = true\n[[registry.mirror]]\nlocation = 'old.io'\n",
		"[[registry]]\nprefix = '*.a.io'\nblocked = true\n[[registry.mirror]]\nlocation = 'm.io'\ninsecure = true\npull-from-mirror = 'tag-only'\n",
		"[[registry]]\nprefix = '*.io'\nlocation = 'gap.io'\n[[registry]]\nlocation = 'quay.a.io:5000'\ninsecure = true\n",
		"[registries.block]\nregistries = ['quay.a.io']\n[registries.insecure]\nregistries = ['quay.a.io/']\n",
		"[[registry]]\nprefix = 'quay.a.io'\nlocation = \"a\\\"\\n[[registry]]\\u0007\\u007f\"\n",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	load := func(text []byte, isDropIn bool) ([]table, error) {
		var file confFile
		if err := engine.DecodeTOML("registries.conf", text, &file); err != nil {
			return nil, err
		}
		return file.load(isDropIn)
	}
	f.Fuzz(func(t *testing.T, text string, withPort bool) {
		tables, err := load([]byte(text), false)
		if err != nil {
			return
		}
		g, r := NewWithT(t), route.Route{
			Name: "quay.a.io", Fallback: true, Upstream: route.Server{Field: "registry"},
			Mirrors: []route.Server{{Field: "mirror", Scheme: "https", Host: "m.io", API: "/v2"}},
		}
		if withPort {
			r.Name += ":5000"
		}
		theirs := (&view{tables: tables}).tableFor(r.Name)
		merged, err := merge(r, theirs)
		g.Expect(err).NotTo(HaveOccurred())

		written := merged.appendTo([]byte(engine.Banner))
		read, err := load(written, true)
		g.Expect(err).NotTo(HaveOccurred(), "%s", written)
		g.Expect(read).To(Equal([]table{merged}))

		g.Expect(merged).To(And(HaveField("Location", theirs.Location), HaveField("Blocked", theirs.Blocked), HaveField("Insecure", theirs.Insecure)))
		g.Expect(merged.Mirrors[0].Location).To(Equal("m.io"))
		for _, m := range theirs.Mirrors {
			if m.Location != "m.io" {
				g.Expect(merged.Mirrors).To(ContainElement(m))
			}
		}
	})
}
