//go:build real && linux

package registries_test

import (
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/task"
)

var _ = Describe("A running dockerd", func() {
	const (
		daemonJSON = "/etc/docker/daemon.json"
		theirs     = "{\"debug\":false,   \"insecure-registries\": [\"10.0.0.0/8\", \"http://open.test:5001\"]}"
		reload     = "Got signal to reload"
	)
	var (
		a   *agent
		img image
	)
	BeforeEach(func() {
		freshNode()
		a, img = newAgent(spokev1.NodeInfo{Runtime: spokev1.RuntimeDocker, RuntimeVersion: versionOf("dockerd")}, registry.Options{}), push("")
	})

	It("is reloaded for a change, and not for a restart of the agent", func() {
		write(daemonJSON, theirs)
		dockerd := startDocker()
		a.want(hubMirror, "http://"+plainHost, "allowPullSecrets: true")
		Expect(a.sync()).To(be(spokev1.StateProgressing, "Reloading", daemonJSON))
		Eventually(a.sync).Should(beReady())
		Expect(dockerDaemon.pull(img.tagged)).To(Succeed())

		a.restart()
		Consistently(a.sync, "1s").Should(beReady())
		Expect(dockerd.said(reload)).To(Equal(1))

		By("withdrawing across a restart of the agent, with the administrator's settings intact")
		a.in.Entries = nil
		Expect(a.sync().State).To(Equal(spokev1.StateProgressing))
		a.restart()
		a.withdraw()
		Expect(os.ReadFile(daemonJSON)).To(BeEquivalentTo(theirs))
		Expect(dockerDaemon.pull(img.tagged)).NotTo(Succeed())
		Expect(dockerDaemon.pull(openHost + "/" + img.tagged)).To(Succeed())
	})

	It("keeps the node from being ready while it refuses to reload", func() {
		dockerd := startDocker()
		a.apply("name: '%s', insecureSkipVerify: true", openHost)
		bystander := a.in.Entries[0]
		bystander.Name = "bystander"
		a.in.Entries = []task.Entry{bystander}
		Eventually(a.sync).Should(BeZero())

		write(daemonJSON, fmt.Sprintf(`{"no-such-setting": true, "insecure-registries": [%q]}`, openHost))
		a.want(hubMirror, "http://"+plainHost, "allowPullSecrets: true")
		a.in.Entries = append([]task.Entry{bystander}, a.in.Entries...)
		Eventually(a.sync).Should(be(spokev1.StateFailed, "ReloadFailed", "still reports the old registry-mirrors"))
		Expect(a.last.Results["bystander"]).To(beReady())
		Expect(dockerd.said("no-such-setting")).To(BeNumerically(">", 0))

		write(daemonJSON, "{}")
		Eventually(a.sync).Should(beReady())
		Expect(dockerDaemon.pull(img.tagged)).To(Succeed())
	})

	It("is configured through the file that it was started with, except for what a flag sets", func() {
		const elsewhere = "/etc/docker/elsewhere.json"
		write(elsewhere, "{}")
		startDocker("--config-file", elsewhere, "--insecure-registry=first.test")
		a.apply(hubMirror, "http://"+plainHost, "allowPullSecrets: true")
		Expect(dockerDaemon.pull(img.tagged)).To(Succeed())

		a.want("name: '%s', plainHTTP: true", plainHost)
		Expect(a.sync()).To(be(spokev1.StateFailed, "FlagConflict", "--insecure-registry"))
		Expect(os.ReadFile(elsewhere)).NotTo(ContainSubstring("insecure"))
	})
})
