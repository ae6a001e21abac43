package kubelet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// aggregatedService is the one Service that the API server checks for endpoints.
const aggregatedService = "hubward-access"

// Dial stands in for the cluster's network: a Service's address leads to one of its ready pods, a
// loopback address to itself, and any other nowhere.
func (k *Kubelet) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if !net.ParseIP(host).IsLoopback() {
		var services corev1.ServiceList
		if err := k.cached.List(ctx, &services); err != nil {
			return nil, err
		}
		var pods []string
		if i := slices.IndexFunc(services.Items, func(s corev1.Service) bool { return s.Spec.ClusterIP == host }); i >= 0 {
			pods = k.endpoints(client.ObjectKeyFromObject(&services.Items[i]))
		}
		if len(pods) == 0 {
			return nil, fmt.Errorf("no pod is behind %s", address)
		}
		address = pods[rand.N(len(pods))]
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// reconcileEndpoints lists one endpoint for each ready pod of the aggregated API. An endpoint may not be on
// loopback, so the addresses are from the range for documentation. Nothing dials them.
func (k *Kubelet) reconcileEndpoints(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var service corev1.Service
	if err := k.cached.Get(ctx, request.NamespacedName, &service); err != nil || service.Name != aggregatedService {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	port, meta := service.Spec.Ports[0], metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}
	slice := &discoveryv1.EndpointSlice{ObjectMeta: meta, AddressType: discoveryv1.AddressTypeIPv4}
	older := &corev1.Endpoints{ObjectMeta: meta} //nolint:staticcheck // API servers before 1.34 read only this kind.
	var addresses []corev1.EndpointAddress
	for i := range k.endpoints(request.NamespacedName) {
		addresses = append(addresses, corev1.EndpointAddress{IP: fmt.Sprint("192.0.2.", i+1)})
	}
	_, err := controllerutil.CreateOrUpdate(ctx, k.cached, slice, func() error {
		slice.Labels = map[string]string{discoveryv1.LabelServiceName: service.Name}
		slice.Ports, slice.Endpoints = []discoveryv1.EndpointPort{{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol}}, nil
		for _, address := range addresses {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.IP}})
		}
		return nil
	})
	_, olderErr := controllerutil.CreateOrUpdate(ctx, k.cached, older, func() error {
		if older.Subsets = nil; len(addresses) > 0 {
			older.Subsets = append(older.Subsets, corev1.EndpointSubset{ //nolint:staticcheck // As above.
				Addresses: addresses, Ports: []corev1.EndpointPort{{Name: port.Name, Port: port.Port, Protocol: port.Protocol}},
			})
		}
		return nil
	})
	return reconcile.Result{}, errors.Join(err, olderErr)
}

func aggregatedServiceBeside(_ context.Context, pod client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: aggregatedService}}}
}
