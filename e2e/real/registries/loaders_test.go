//go:build real && linux

package registries_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"

	"github.com/containerd/containerd/v2/core/remotes/docker/config"
	"github.com/containerd/containerd/v2/version"
	"github.com/containerd/log"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry"
)

// generate returns inputs that join one piece of each list. Every piece occurs among the first pieces of
// the other lists, so that no fault hides behind another, and mixed more are random, with a fixed seed.
func generate(mixed int, lists ...[]string) (inputs [][]string) {
	pick := func(choose func(list int) int) {
		var input []string
		for i, list := range lists {
			input = append(input, list[choose(i)])
		}
		inputs = append(inputs, input)
	}
	pick(func(int) int { return 0 })
	for varied, list := range lists {
		for piece := 1; piece < len(list); piece++ {
			pick(func(i int) int { return map[int]int{varied: piece}[i] })
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range mixed {
		// Half of the choices are the first, or nearly every input would have some fault.
		pick(func(i int) int { return random.IntN(2) * random.IntN(len(lists[i])) })
	}
	return inputs
}

// Only the outcome of loading counts here. The pulls go to the suite's own addresses, and fail.
var _ = Describe("Over generated files and entries, the agent agrees with the loader of", func() {
	const missing = "first.test:1"
	BeforeEach(freshNode)

	// compare expects the node to fail if refuses does for its own files, and never to be Ready with
	// files that the loader refuses. It returns the node's state.
	compare := func(a *agent, input []string, fields string, refuses func() bool) spokev1.State {
		GinkgoHelper()
		refused := refuses()
		a.want("name: '%s', %s", missing, fields)
		result := a.sync()
		if result.State != spokev1.StateUnsupported {
			reportedInvalid := result.Reason == reasons.RuntimeConfigInvalid
			Expect(reportedInvalid).To(Equal(refused), "%q: %v", input, result)
		}
		if result.State == spokev1.StateReady {
			Expect(refuses()).To(BeFalse(), "%q", input)
		}
		a.withdraw()
		return result.State
	}
	mirrors := func(fields ...string) string { return "mirrors: [{" + strings.Join(fields, "}, {") + "}]" }
	const first, ipv6 = "url: 'https://second.test:1'", "url: 'https://[::1]:1'"
	shared := []string{
		mirrors(first), withCA + ", clientCertSecretRef: {name: client}", "plainHTTP: true", mirrors(ipv6), mirrors(ipv6, first) + ", fallback: false",
		mirrors(first, ipv6) + ", fallback: false", mirrors("url: 'https://second.test:1/a.b/c_d', capabilities: [pull], "+withCA, "url: 'https://192.0.2.10:1/v2'"),
	}

	DescribeTable("hosts.toml", func(prepare func() (string, func() bool)) {
		write(containerdConfig, withConfigPath)
		write("/etc/containerd/certs.d/_default/ca.crt", string(secrets["ca"]["ca.crt"]))
		write("/etc/containerd/certs.d/_default/me.cert", string(secrets["client"]["tls.crt"]))
		write("/etc/containerd/certs.d/_default/me.key", string(secrets["client"]["tls.key"]))
		release, refuses := prepare()
		a := newAgent(spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd, RuntimeVersion: release}, registry.Options{})
		var states []spokev1.State
		for _, input := range generate(20,
			[]string{"", "server = 'second.test:2'\n", "server = 1\n", "server = 'https://a b'\n", "\ufeff"},
			[]string{
				"", "ca = ['ca.crt']\nclient = [['me.cert', 'me.key']]\n", "ca = 1\n", "ca = 'gone.crt'\n", "client = 'me.cert'\n", "client = [['me.cert']]\n",
				"skip_verify = 'yes'\n", "capabilities = ['Pull']\n", "capabilities = ['fetch']\n", "[header]\n'a.b' = ['\"', 'é<']\n", "[header]\na = 1\n",
			},
			[]string{"[host.'https://second.test:3']\n", "", "[host]\n", "[host.'http://[::1]:3']\n", "[host.'second.test:3'.header]\na = 'b'\n", "[host\n"},
			append([]string{mirrors(first + `, headers: {"1": "]#[", a_b: ""}`)}, shared...),
		) {
			write("/etc/containerd/certs.d/_default/hosts.toml", strings.Join(input[:3], "")+"\n")
			states = append(states, compare(a, input, input[3], refuses))
		}
		Expect(states).To(ContainElements(spokev1.StateReady, spokev1.StateFailed))
	},
		Entry("in the containerd on PATH", func() (string, func() bool) {
			startContainerd()
			return versionOf("containerd"), func() bool {
				err := run("ctr", "images", "pull", "--hosts-dir", "/etc/containerd/certs.d", missing+"/x:1")
				return err != nil && hostsRefusal.MatchString(err.Error())
			}
		}),
		Entry("in containerd 2's library", func() (string, func() bool) {
			DeferCleanup(log.L.Logger.SetOutput, GinkgoWriter)
			return version.Version, func() bool {
				var logged strings.Builder
				log.L.Logger.SetOutput(&logged)
				_, err := config.ConfigureHosts(context.Background(), config.HostOptions{HostDir: config.HostDirFromRoot("/etc/containerd/certs.d")})(missing)
				return err != nil || hostsRefusal.MatchString(logged.String())
			}
		}),
	)

	It("config.toml, in the containerd on PATH", func() {
		a := newAgent(spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd, RuntimeVersion: versionOf("containerd")}, registry.Options{})
		var states []spokev1.State
		for _, input := range generate(10,
			[]string{v2, "", "version = '2'\n", "\ufeff" + v2},
			[]string{"", "disabled_plugins = ['zfs']\n", "disabled_plugins = ['io.containerd.snapshotter.v1.zfs']\n", "imports = ['gone.toml']\n", "oom_score = 'low'\n"},
			[]string{v2Table + folder, v2Table + "config_path = 1\n", v2Table + folder + folder},
			[]string{"", "[plugins.linux]\n", "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.'[::1]:1'.auth]\n"},
		) {
			write(containerdConfig, strings.Join(input, ""))
			states = append(states, compare(a, input, mirrors(first), func() bool { return run("containerd", "config", "dump") != nil }))
		}
		Expect(states).To(ContainElements(spokev1.StateReady, spokev1.StateFailed))
	})

	It("registries.conf, in skopeo", func() {
		a := newAgent(skopeo.prepare(), registry.Options{})
		own := fmt.Sprintf("[[registry]]\nlocation = '%s'\n", missing)
		const mirror = "[[registry.mirror]]\nlocation = 'second.test:2'\n"
		var states []spokev1.State
		for _, input := range generate(20,
			[]string{"", "short-name-mode = 'strict'\n", "unqualified-search-registries = ['a.test/b']\n", "unqualified-search-registries = ['a.test:1']\n", "[registries.block]\nregistries = ['a.test']\n"},
			[]string{
				own, "", own + "blocked = true\n", own + "insecure = 'yes'\n", own + own + "insecure = true\n", own + "pull-from-mirror = 'all'\n", own + "mirror-by-digest-only = true\n" + mirror,
				own + "mirror-by-digest-only = true\n" + mirror + "pull-from-mirror = 'all'\n", own + mirror + "pull-from-mirror = 'tags'\n", own + "[[registry.mirror]]\n",
				"[[registry]]\nlocation = 'https://a.test'\n", "[[registry]]\nprefix = 'a.test'\n", "[[registry]]\nprefix = '*.a.test'\n", "[[registry]]\nprefix = '*.a.test/b'\n",
			},
			[]string{"", "[aliases]\na = 'a.test/a'\n'b/c' = ''\n", "[aliases]\na = 'a'\n", "[aliases]\na = 'a.test/a:1'\n", "[aliases]\n'a.test/a' = 'a.test/a'\n"},
			[]string{"/etc/containers/registries.conf", "/etc/containers/registries.conf.d/a.conf"},
			shared,
		) {
			write(input[3], strings.Join(input[:3], ""))
			states = append(states, compare(a, input, input[4], func() bool {
				err := run("skopeo", "inspect", "--raw", "docker://"+missing+"/x:1")
				return err != nil && confRefusal.MatchString(err.Error())
			}))
			Expect(os.Remove(input[3])).To(Succeed())
		}
		Expect(states).To(ContainElements(spokev1.StateReady, spokev1.StateFailed))
	})
})

var (
	hostsRefusal = regexp.MustCompile(`failed to decode|unable to (read|load)|failed to load X509`)
	confRefusal  = regexp.MustCompile(`loading registries|rewriting reference`)
)
