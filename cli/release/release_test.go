package release

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
)

func TestCheck(t *testing.T) {
	g := NewWithT(t)
	versioned := func(version string) *chart.Chart { return &chart.Chart{Metadata: &chart.Metadata{Version: version}} }
	check := func(status common.Status, age time.Duration, next string) error {
		last := &releasev1.Release{Chart: versioned("1.10.0"), Info: &releasev1.Info{Status: status, LastDeployed: time.Now().Add(-age)}}
		return (&Release{history: []*releasev1.Release{last}}).Check(versioned(next))
	}
	g.Expect(check(common.StatusDeployed, 0, "1.10.0")).To(Succeed())
	g.Expect(check(common.StatusDeployed, 0, "1.9.0")).To(MatchError(ContainSubstring("downgrade")))
	g.Expect(check(common.StatusUninstalled, 0, "1.9.0")).To(Succeed())
	g.Expect(check(common.StatusPendingInstall, time.Minute, "1.10.0")).To(MatchError(ContainSubstring("pending-install")))
	g.Expect(check(common.StatusPendingInstall, time.Hour, "1.10.0")).To(Succeed())
}

func TestOnlyAnUnfinishedUninstallBlocks(t *testing.T) {
	g := NewWithT(t)
	blocked := func(status common.Status) error {
		return (&Release{Name: "spoke", Namespace: "edge", history: []*releasev1.Release{{Info: &releasev1.Info{Status: status}}}}).Blocked()
	}
	g.Expect(blocked(common.StatusUninstalling)).To(MatchError(HaveSuffix("helm uninstall spoke --namespace edge")))
	g.Expect(blocked(common.StatusUninstalled)).To(Succeed())
	g.Expect(blocked(common.StatusFailed)).To(Succeed())
	g.Expect((&Release{}).Blocked()).To(Succeed())
}

func TestAFailedRollbackIsInEffectAndAFailedUpgradeIsNot(t *testing.T) {
	g := NewWithT(t)
	revision := func(status common.Status, description string) *releasev1.Release {
		return &releasev1.Release{Info: &releasev1.Info{Status: status, Description: description}}
	}
	upgrade, rollback := revision(common.StatusFailed, `Upgrade "spoke" failed`), revision(common.StatusFailed, `Rollback "spoke" failed`)
	r := &Release{history: []*releasev1.Release{upgrade, rollback, revision(common.StatusSuperseded, "Upgrade complete")}}
	g.Expect(r.deployed()).To(BeIdenticalTo(rollback))
}
