package cli_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hubward/hubward/e2e/lab"
)

// leavePending stores what an upgrade of the spoke leaves if it is killed now.
func leavePending(cluster *lab.Cluster) {
	GinkgoHelper()
	releases := storage.Init(driver.NewSecrets(corev1client.NewForConfigOrDie(cluster.Config).Secrets(lab.SpokeNamespace)))
	last, err := releases.Last(lab.SpokeRelease.Name)
	Expect(err).NotTo(HaveOccurred())
	pending := last.(*releasev1.Release)
	pending.Version++
	pending.Info.LastDeployed = time.Now()
	pending.SetStatus(common.StatusPendingUpgrade, "Preparing upgrade")
	Expect(releases.Create(pending)).To(Succeed())
}
