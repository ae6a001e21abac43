package seller

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/spoke/lent"
)

// buyerName is the name of each object that the provider keeps in a lent namespace.
const buyerName = "hubward-buyer"

// limitsPrefix begins the names under which a quota bounds limits.
const limitsPrefix = "limits."

// defaultRequests are those of a container that names none.
var defaultRequests = market.Amounts{market.CPU: 100, market.Memory: 128 << 20, market.Storage: 64 << 20}

// objectCounts keep a buyer from filling the provider's etcd or its range of
// Service addresses, and from what would cost money or open a port on the nodes.
var objectCounts = market.Amounts{
	"persistentvolumeclaims": 0, "services.loadbalancers": 0, "services.nodeports": 0,
	"services": 50, "secrets": 200, "configmaps": 200, "count/pods": 1000,
	"count/deployments.apps": 100, "count/statefulsets.apps": 100, "count/replicasets.apps": 1000,
	"count/jobs.batch": 500, "count/cronjobs.batch": 100, "count/horizontalpodautoscalers.autoscaling": 100,
}

// Parts lists the kinds of those objects.
func Parts() []client.Object {
	p := newParts("")
	return []client.Object{p.quota, p.limits, p.network, p.account, p.binding}
}

// PartCache selects them. RBAC allows no wider watch.
func PartCache() cache.Config {
	return cache.Config{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, buyerName)}
}

// part is an object, and a function that sets the fields that are ours.
type part struct {
	obj    client.Object
	mutate func()
}

// parts are the objects of one namespace.
type parts struct {
	quota   *corev1.ResourceQuota
	limits  *corev1.LimitRange
	network *networkingv1.NetworkPolicy
	account *corev1.ServiceAccount
	binding *rbacv1.RoleBinding
}

func newParts(namespace string) parts {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: buyerName}
	return parts{
		quota: &corev1.ResourceQuota{ObjectMeta: meta}, limits: &corev1.LimitRange{ObjectMeta: meta}, network: &networkingv1.NetworkPolicy{ObjectMeta: meta},
		account: &corev1.ServiceAccount{ObjectMeta: meta}, binding: &rbacv1.RoleBinding{ObjectMeta: meta},
	}
}

func (p parts) confinement(a *spokev1.Allocation, discovery settings.Discovery, ownRanges []netip.Prefix) []part {
	bought, safeguarded := market.AmountsOf(a.Status.Resources), a.Status.Safeguarded
	egress := discovery.Egress
	if safeguarded {
		egress = append(closeRanges(egress, ownRanges), openShiftDNS)
	}
	return []part{
		{p.quota, func() { p.quota.Spec = quotaSpec(bought, safeguarded) }},
		{p.limits, func() { p.limits.Spec = limitsSpec(bought, safeguarded) }},
		{p.network, func() { p.network.Spec = networkSpec(egress) }},
	}
}

func (p parts) access() []part {
	return []part{
		{p.account, func() { p.account.AutomountServiceAccountToken = new(false) }},
		{p.binding, func() {
			p.binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: lent.BuyerRole}
			p.binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: p.account.Namespace, Name: buyerName}}
		}},
	}
}

// quotaSpec allows what was bought. The chart's admission policy refuses any other resource.
func quotaSpec(bought market.Amounts, boundLimits bool) corev1.ResourceQuotaSpec {
	hard := market.List(objectCounts)
	for name, amount := range bought {
		key := corev1.DefaultResourceRequestsPrefix + name
		if name == market.Pods {
			key = name
		}
		hard[corev1.ResourceName(key)] = market.Quantity(name, amount)
		// Any other resource's limit must equal its request.
		if boundLimits && defaultRequests[name] > 0 {
			hard[corev1.ResourceName(limitsPrefix+name)] = market.Quantity(name, amount)
		}
	}
	hard["count/pods"] = market.Quantity(market.Pods, objectCounts["count/pods"]+bought[market.Pods])
	return corev1.ResourceQuotaSpec{Hard: hard}
}

// usedOf returns how much of each resource a quota's pods take, by their requests or their limits.
func usedOf(quota *corev1.ResourceQuota) market.Amounts {
	used := market.Amounts{}
	for key, quantity := range quota.Status.Used {
		name := strings.TrimPrefix(strings.TrimPrefix(string(key), limitsPrefix), corev1.DefaultResourceRequestsPrefix)
		used[name] = max(used[name], market.Amount(name, quantity))
	}
	return used
}

// limitsSpec lets no container use more than was bought. Where the quota bounds limits, a container
// that states none gets one pod's share, so that all the pods that were bought fit.
func limitsSpec(bought market.Amounts, boundLimits bool) corev1.LimitRangeSpec {
	most, limits, requests := market.Amounts{}, market.Amounts{}, market.Amounts{}
	for name, usual := range defaultRequests {
		if bought[name] == 0 {
			continue
		}
		most[name], limits[name], requests[name] = bought[name], bought[name], min(usual, bought[name])
		if boundLimits {
			share := bought[name] / max(1, bought[market.Pods])
			if name != market.CPU {
				share -= share % (1 << 20)
			}
			limits[name] = max(requests[name], share)
		}
	}
	return corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
		Type: corev1.LimitTypeContainer, Max: market.List(most), Default: market.List(limits), DefaultRequest: market.List(requests),
	}}}
}
