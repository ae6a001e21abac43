//go:build real && linux

package registries_test

import (
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/registry/engine"
)

const (
	withCA    = "caSecretRef: {name: ca}"
	withLogin = withCA + ", credentialsSecretRef: {name: login}"

	// hubMirror takes a mirror's URL, and its other fields.
	hubMirror = "name: docker.io, mirrors: [{url: '%s', %s}]"
)

// carryLogin matches a request with the password. An Authorization header alone
// proves nothing, since containers/image answers a challenge with an empty one.
var carryLogin = Satisfy(func(r *http.Request) bool {
	_, secret, _ := r.BasicAuth()
	return secret == password
})

var _ = Describe("Pulling with", func() {
	for _, e := range engines {
		Describe(e.name, Ordered, ContinueOnFailure, func() { describePulls(e) })
	}
})

func describePulls(e puller) {
	var (
		node spokev1.NodeInfo
		a    *agent
		img  image
	)
	BeforeAll(func() { node = e.prepare() })
	BeforeEach(func() {
		a, img = newAgent(node, registry.Options{VerifyInterval: 100 * time.Millisecond}), push("")
		DeferCleanup(a.withdraw)
	})

	// story shows that name can be pulled while the entry is there, and only then.
	story := func(name, format string, args ...any) {
		GinkgoHelper()
		Expect(e.pull(name)).NotTo(Succeed())
		a.apply(format, args...)
		Expect(e.pull(name)).To(Succeed())
		a.withdraw()
		Expect(e.pull(name)).NotTo(Succeed())
	}
	// only declares a spec for the runtimes that can do what it asks.
	only := func(runtimes, text string, body func()) {
		if slices.Contains(strings.Fields(runtimes), e.runtime) {
			It(text, body)
		}
	}
	// verified has the node prove the mirror too, so that verify is held to what
	// the runtime really does.
	verified := func() string { return hubMirror + ", verify: {image: '" + img.tagged + "'}" }

	It("goes through a mirror with a CA of its own", func() {
		story("docker.io/"+img.tagged, verified(), "https://"+openHost, withCA)
	})
	It("goes through a mirror that asks for a client certificate", func() {
		a.apply(hubMirror, "https://"+mutualHost, withCA)
		story("docker.io/"+img.tagged, verified(), "https://"+mutualHost, withCA+", clientCertSecretRef: {name: client}")
	})
	It("goes through a mirror that speaks plain HTTP", func() {
		story("docker.io/"+img.tagged, verified(), "http://"+plainHost, "allowPullSecrets: true")
	})
	It("goes through an unknown mirror only if told to skip verification", func() {
		a.apply(hubMirror, "https://"+openHost, "")
		story("docker.io/"+img.tagged, verified(), "https://"+openHost, "insecureSkipVerify: true")
	})
	DescribeTable("reaches a registry that has no mirror",
		func(host, settings string) {
			story(host+"/"+img.tagged, "name: '%s', %s, verify: {image: '%s'}", host, settings, img.tagged)
		},
		Entry("with its CA", openHost, withCA),
		Entry("with a client certificate", mutualHost, withCA+", clientCertSecretRef: {name: client}"),
		Entry("without verification", openHost, "insecureSkipVerify: true"),
		Entry("over plain HTTP", plainHost, "plainHTTP: true"),
	)
	It("tries mirrors in the order written", func() {
		// The names sort the other way round.
		preferred, spare := newFront("second.test", ""), newFront("first.test", "")
		a.apply("name: docker.io, mirrors: [{url: 'https://%s', %s}, {url: 'https://%s', %[2]s}]", preferred.host, withCA, spare.host)
		Expect(e.pull("docker.io/" + img.tagged)).To(Succeed())
		Expect(spare.seen()).To(BeEmpty())

		preferred.loseImages()
		Expect(e.pull("docker.io/" + push("").tagged)).To(Succeed())
		Expect(spare.seen()).NotTo(BeEmpty())
	})
	It("fails the node when a mirror stops serving, and keeps its files", func() {
		mirror := newFront("first.test", "")
		a.apply(verified(), "https://"+mirror.host, withCA)
		mirror.loseImages()
		Eventually(a.sync).Should(be(spokev1.StateFailed, "VerifyFailed", "404 Not Found"))
		Expect(e.pull("docker.io/team/probe:1")).NotTo(Succeed())
		Expect(mirror.seen()).To(ContainElement(HaveField("URL.Path", "/v2/team/probe/manifests/1")))
	})

	only("containerd cri-o", "goes through a mirror that asks for a password", func() {
		a.apply(hubMirror, "https://"+passwordHost, withCA+", credentialsSecretRef: {name: wrong}")
		story("docker.io/"+img.tagged, verified(), "https://"+passwordHost, withLogin)
	})
	only("containerd cri-o", "keeps the working password when verify finds the new one wrong", func() {
		a.apply(verified(), "https://"+passwordHost, withLogin)
		a.want(verified(), "https://"+passwordHost, withCA+", credentialsSecretRef: {name: wrong}")
		Eventually(a.sync).Should(be(spokev1.StateFailed, "VerifyFailed", "401 Unauthorized; check the credentials"))
		Expect(e.pull("docker.io/" + img.tagged)).To(Succeed())
	})
	only("containerd cri-o", "goes through a mirror that wants bearer tokens, or is unsupported and says why", func() {
		if e.runtime != spokev1.RuntimeContainerd || !engine.Before(node, 2, 1) {
			story("docker.io/"+img.tagged, verified(), "https://"+bearerHost, withLogin)
			return
		}
		for _, spec := range []string{hubMirror, verified()} {
			a.want(spec, "https://"+bearerHost, withLogin)
			Eventually(a.sync).Should(be(spokev1.StateUnsupported, "FieldUnsupported", "containerd before 2.1 sends credentials only as a fixed header"))
		}

		By("checking that the runtime does fail, with the files for a later version")
		a.in.Node.RuntimeVersion = "2.1.0"
		a.apply(hubMirror, "https://"+bearerHost, withLogin)
		Expect(e.pull("docker.io/" + img.tagged)).NotTo(Succeed())
	})
	only("containerd cri-o", "sends a registry's password to it, and not to its mirror", func() {
		mirror := newFront("first.test", "")
		mirror.demandLogin()
		story(passwordHost+"/"+img.tagged, "name: '%s', %s, mirrors: [{url: 'https://%s', %s}]", passwordHost, withLogin, mirror.host, withCA)
		Expect(mirror.seen()).To(HaveEach(Not(carryLogin)))
	})
	only("containerd cri-o", "sends a mirror's password to no other mirror, nor to the registry", func() {
		mirror, upstream := newFront("first.test", ""), newFront("second.test", "")
		mirror.demandLogin()
		upstream.demandLogin()
		a.apply("name: '%s', %s, mirrors: [{url: 'https://%s', %[2]s}, {url: 'https://%[4]s', %[5]s}]", upstream.host, withCA, mirror.host, passwordHost, withLogin)
		Expect(e.pull(upstream.host + "/" + img.tagged)).To(Succeed())
		Expect(e.pull(upstream.host + "/team/missing:1")).NotTo(Succeed())
		for _, f := range []*front{mirror, upstream} {
			Expect(f.seen()).To(HaveEach(Not(carryLogin)))
		}
	})
	only("containerd cri-o", "finds images below a mirror's project", func() {
		img = push("hub/")
		story("docker.io/"+img.tagged, verified(), "https://"+passwordHost+"/hub", withLogin)
		story("docker.io/"+img.tagged, verified(), "https://"+openHost+"/v2/hub/", withCA)
	})
	only("containerd cri-o", "never asks the registry itself when fallback is off", func() {
		mirror, upstream := newFront("first.test", ""), newFront("second.test", "")
		const spec = "name: '%s', %s, fallback: %t, mirrors: [{url: 'https://%s', %[2]s}]"
		a.apply(spec, upstream.host, withCA, false, mirror.host)
		Expect(e.pull(upstream.host + "/" + img.tagged)).To(Succeed())
		mirror.loseImages()
		img = push("")
		Expect(e.pull(upstream.host + "/" + img.tagged)).NotTo(Succeed())
		Expect(upstream.seen()).To(BeEmpty())

		a.apply(spec, upstream.host, withCA, true, mirror.host)
		Expect(e.pull(upstream.host + "/" + img.tagged)).To(Succeed())
	})
	only("containerd cri-o", "uses the only mirror's password and project when fallback is off", func() {
		img = push("hub/")
		story("docker.io/"+img.tagged, verified()+", fallback: false", "https://"+passwordHost+"/hub", withLogin)
	})
	only("containerd cri-o", "does not trust a mirror with tags unless it may resolve", func() {
		a.apply(hubMirror, "https://"+openHost, withCA+", capabilities: [pull]")
		Expect(e.pull("docker.io/" + img.tagged)).NotTo(Succeed())
		Expect(e.pull("docker.io/" + img.pinned)).To(Succeed())
	})
	only("containerd", "finds a mirror's API below a path, and sends its headers", func() {
		mirror := newFront("first.test", "/api/docker")
		story("docker.io/"+img.tagged, verified(), "https://"+mirror.host+"/api/docker/v2", withCA+", headers: {X-Site: \"it's #1 = $(ours)\"}")
		Expect(mirror.seen()).To(HaveEach(HaveField("Header", HaveKeyWithValue("X-Site", ConsistOf("it's #1 = $(ours)")))))
	})
	only("containerd", "sends every registry to the mirror of *, and falls back", func() {
		story("quay.io/"+img.tagged, "name: '*', mirrors: [{url: 'https://%s', allowPullSecrets: true, %s}], verify: {image: '%s'}", passwordHost, withLogin, img.tagged)
		story(openHost+"/"+img.tagged, "name: '*', %s, mirrors: [{url: 'https://%s/nowhere', allowPullSecrets: true, %[1]s}]", withCA, mutualHost)
	})
}
