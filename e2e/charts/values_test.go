package charts_test

import (
	"net"
	"strings"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

var _ = Describe("Installing a chart", func() {
	pin := "sha256:" + strings.Repeat("0", 64)

	DescribeTable("refuses bad values by name",
		func(ctx SpecContext, release lab.Release, values lab.Values, complaint string) {
			Expect(cluster.Install(ctx, release, values)).To(MatchError(ContainSubstring(complaint)))
		},
		Entry("a misspelt key", lab.HubRelease, lab.Values{"gateway.externalName": "a"}, "externalName"),
		Entry("a URL for an address", lab.HubRelease, lab.Values{"gateway.address": "https://hub.example.com"}, "/gateway/address"),
		Entry("a node port on a ClusterIP", lab.HubRelease, lab.Values{"gateway.service.type": "ClusterIP", "gateway.service.nodePort": 30443}, "gateway.service.nodePort needs"),
		Entry("a swap of issuers that would delete the chart's CA", lab.HubRelease,
			lab.Values{"issuerRef.name": "hubward-ca", "previousIssuerRef.name": "hubward-ca-2"}, "leave issuerRef.name empty"),
		Entry("a hub with no pin", lab.SpokeRelease, lab.Values{"hub.address": "127.0.0.1:1"}, "hub.caPin is required"),
		Entry("a short pin", lab.SpokeRelease, lab.Values{"hub.caPin": "sha256:00"}, "/hub/caPin"),
		Entry("a hub with no name for the cluster", lab.SpokeRelease,
			lab.Values{"hub.address": "127.0.0.1:1", "hub.caPin": pin, "controller.enabled": true}, "clusterName is required"),
		Entry("two tokens", lab.SpokeRelease, lab.Values{"token": "a", "tokenSecretRef.name": "b"}, "not both"),
		Entry("an unknown kind", lab.SpokeRelease, lab.Values{"accept.kinds": []string{"RegistryPolicy"}}, "/accept/kinds/0"),
	)

	DescribeTable("tells spokes where to dial",
		func(ctx SpecContext, name, serviceType string, nodePort int, address string) {
			Expect(cluster.InstallHub(ctx, lab.Values{
				"gateway.address": "", "gateway.externalNames": []string{name},
				"gateway.service.type": serviceType, "gateway.service.nodePort": nodePort,
			})).To(Succeed())
			var settings corev1.ConfigMap
			Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-hub"}, &settings)).To(Succeed())
			Expect(settings.Data).To(And(HaveKeyWithValue("address", address), HaveKeyWithValue("serverName", "hubward-gateway.hubward-system.svc")))

			var certificate certmanagerv1.Certificate
			Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-gateway"}, &certificate)).To(Succeed())
			Expect(certificate.Spec.DNSNames).To(ContainElement(settings.Data["serverName"]))
			if net.ParseIP(name) != nil {
				Expect(certificate.Spec.IPAddresses).To(ConsistOf(name))
			} else {
				Expect(certificate.Spec.DNSNames).To(ContainElement(name))
			}
		},
		Entry("by name", "hub.example.com", "LoadBalancer", 0, "hub.example.com:443"),
		Entry("by IPv6 address and node port", "2001:db8::1", "NodePort", 30443, "[2001:db8::1]:30443"),
		Entry("or nothing, while the node port is unknown", "192.0.2.1", "NodePort", 0, ""),
	)
})
