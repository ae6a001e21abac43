package containerd

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/route"
	"github.com/hubward/hubward/node/task"
)

// FuzzHosts holds that containerd reads from the agent's hosts.toml what was meant, and that this keeps the
// servers of the administrator's file which it hides, whatever text that has.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{
		"server = 'http://a.io'\nskip_verify = true\n[header]\nAuthorization = ['a<b', \"\\\"\\n[host.x]\"]\n[host]\n",
		"[host.'https://gap.io/v2']\nca = ['gap.crt', '/b.crt']\ndial_timeout = '1s'\n[host.'https://gap.io/v2'.rewrite]\n'^(.*)' = 'a/$1'\n",
		"[host.'m.io']\ncapabilities = ['pull', 'Referrers']\nclient = [['me.cert', 'me.key'], 'both.pem']\noverride_path = true\n",
		"[host]\n'z.io' = {}\n'gap.io'.skip_verify = true\n'a.io'.client = 'me.pem'\n",
		"\ufeffserver = 'gap.io'\r\n[host.'https://[fd00::1]:5000']\r\n",
		"[host.'gap.io'.header]\n\"a\\u007f\" = \"\\u007f\\u0000\\u2028\"\n",
		"[host]\n'https://[fd00::1]' = {}\n",
	} {
		for version := range uint8(3) {
			f.Add(seed, version, version == 1)
		}
	}
	routes, err := route.Resolve(task.Entry{NodeEntry: spokev1.NodeEntry{Registries: []spokev1.Registry{
		{Name: "a.io"}, {Name: "b.io", Mirrors: []spokev1.Mirror{{URL: "https://m.io"}}},
	}}})
	NewWithT(f).Expect(err).NotTo(HaveOccurred())

	f.Fuzz(func(t *testing.T, text string, version uint8, mirrored bool) {
		const hidden = defaultDir + "/_default/hosts.toml"
		g, node := NewWithT(t), spokev1.NodeInfo{RuntimeVersion: []string{"1.7.27", "2.1.4", "2.2.0"}[version%3]}
		theirs, err := parseHosts(node, hidden, []byte(text))
		if err != nil {
			return
		}
		m := merger{route: routes[0], existing: existing{hosts: theirs, source: hidden}, dir: defaultDir + "/a.io"}
		if mirrored {
			m.route = routes[1]
		}
		merged := m.merge()
		if merged.checkTables(node, hidden) != nil {
			return
		}

		read, err := parseHosts(node, m.dir+"/hosts.toml", merged.text())
		g.Expect(err).NotTo(HaveOccurred(), "%s", merged.text())
		g.Expect(spell(read.all())).To(Equal(spell(merged.all())))

		for _, e := range theirs.all() {
			if !m.isRegistry(e) {
				g.Expect(slices.ContainsFunc(read.all(), e.sameServer)).To(BeTrue(), "%q is gone", e.url)
			}
		}
		if !m.reachesRegistry() {
			g.Expect(slices.ContainsFunc(read.all(), m.isRegistry)).To(BeFalse(), "pulls now reach the registry itself")
		}
	})
}

// spell makes no difference between nil and empty.
func spell(endpoints []endpoint) string { return fmt.Sprintf("%+v", endpoints) }
