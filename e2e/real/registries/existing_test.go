//go:build real && linux

package registries_test

import (
	"context"
	"encoding/base64"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry"
)

var _ = Describe("The administrator's settings", func() {
	It("still send containerd to their mirror, with their certificates from either folder", func() {
		freshNode()
		// The other setting makes containerd 2 split the list.
		write(containerdConfig, strings.NewReplacer("certs.d", "certs.d:/etc/docker/certs.d", "cri\".containerd]\n", "cri\".containerd]\n"+strings.SplitN(discard, "\n", 2)[1]).Replace(withConfigPath))
		write("/etc/docker/certs.d/"+mutualHost+"/ca.crt", string(secrets["ca"]["ca.crt"]))
		write("/etc/docker/certs.d/"+mutualHost+"/me.cert", string(secrets["client"]["tls.crt"]))
		write("/etc/docker/certs.d/"+mutualHost+"/me.key", string(secrets["client"]["tls.key"]))
		startContainerd()
		a := newAgent(spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd, RuntimeVersion: versionOf("containerd")}, registry.Options{})
		img := push("")
		a.apply("name: '%s', headers: {X-Site: a}, verify: {image: '%s'}", mutualHost, img.tagged)
		Expect(containerdDaemon.pull(mutualHost + "/" + img.tagged)).To(Succeed())

		upstream := newFront("second.test", "")
		write("/etc/containerd/certs.d/_default/hosts.toml", "[host.'http://"+plainHost+"']\n")
		a.apply("name: '%s', %s", upstream.host, withCA)
		Expect(containerdDaemon.pull(upstream.host + "/" + push("").tagged)).To(Succeed())
		Expect(upstream.seen()).To(BeEmpty())
	})

	It("still keep skopeo, for CRI-O, from a blocked registry", func() {
		a := newAgent(skopeo.prepare(), registry.Options{})
		mirror, upstream := newFront("first.test", ""), newFront("second.test", "")
		write("/etc/containers/registries.conf", "[[registry]]\nlocation = '"+upstream.host+"'\ninsecure = true\nblocked = true\n")
		a.apply("name: '%s', mirrors: [{url: 'https://%s', %s}]", upstream.host, mirror.host, withCA)
		name := upstream.host + "/" + push("").tagged
		Expect(skopeo.pull(name)).To(Succeed())
		mirror.loseImages()
		Expect(skopeo.pull(name)).To(MatchError(ContainSubstring("is blocked")))
		Expect(upstream.seen()).To(BeEmpty())

		write("/etc/containers/registries.conf", "[[registry]]\nlocation = '"+upstream.host+"'\ninsecure = true\n")
		Eventually(a.sync).Should(beReady())
		Expect(skopeo.pull(name)).To(Succeed())
	})

	It("still hold for another port of a host, in skopeo", func() {
		a := newAgent(skopeo.prepare(), registry.Options{})
		write("/etc/containers/certs.d/"+openHost+"/ca.crt", string(secrets["ca"]["ca.crt"]))
		a.apply("name: open.test, fallback: false, mirrors: [{url: 'https://%s/nowhere'}]", passwordHost)
		Expect(skopeo.pull(openHost + "/" + push("").tagged)).To(Succeed())
	})
})

var _ = Describe("A pod's pull secret", func() {
	It("is offered by containerd to a mirror, which is why some need allowPullSecrets", func() {
		a := newAgent(containerdDaemon.prepare(), registry.Options{})
		mirror, upstream := newFront("first.test", ""), newFront("second.test", "")
		mirror.demandLogin()
		const spec = "name: '*', %s, mirrors: [{url: 'https://%s', %[1]s, allowPullSecrets: %[3]t}]"
		pull := func() error {
			return callCRI(containerdSocket, func(ctx context.Context, images criv1.ImageServiceClient) error {
				// The kubelet names no server in it.
				_, err := images.PullImage(ctx, &criv1.PullImageRequest{
					Image: &criv1.ImageSpec{Image: upstream.host + "/team/missing:1"}, Auth: &criv1.AuthConfig{Username: username, Password: password},
				})
				return err
			})
		}
		a.want(spec, withCA, mirror.host, false)
		Expect(a.sync()).To(be(spokev1.StateFailed, "PullSecretsExposed", "allowPullSecrets"))
		Expect(pull()).NotTo(Succeed())
		Expect(mirror.seen()).To(BeEmpty())

		a.apply(spec, withCA, mirror.host, true)
		Expect(pull()).NotTo(Succeed())
		Expect(mirror.seen()).To(ContainElement(carryLogin))
	})

	It("is offered by Docker's classic store to a mirror too", func() {
		a := newAgent(dockerDaemon.prepare(), registry.Options{})
		a.want(hubMirror, "http://"+plainHost, "")
		Eventually(a.sync).Should(be(spokev1.StateFailed, "PullSecretsExposed", "allowPullSecrets"))

		mirror := newFront("first.test", "")
		mirror.demandLogin()
		a.apply(hubMirror, "https://"+mirror.host, withCA)
		login := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
		write("/root/.docker/config.json", `{"auths": {"https://index.docker.io/v1/": {"auth": "`+login+`"}}}`)
		Expect(dockerDaemon.pull("team/missing:1")).NotTo(Succeed())
		Expect(mirror.seen()).To(ContainElement(carryLogin))
	})
})
