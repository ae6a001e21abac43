package tour

const bought = Dir + "/bought.kubeconfig"

func on(cluster string) string { return " --kubeconfig " + Dir + "/" + cluster + ".kubeconfig" }

func (t *tour) trade() {
	t.Chapter("Offer spare capacity, and buy some")
	t.Run("cat e2e/tour/flavor.yaml")
	t.Run("kubectl apply -f e2e/tour/flavor.yaml" + on("edge-2"))
	t.Say("\nedge-3 offers the same at a higher price, and edge-1 looks for offers.")
	t.Quietly("kubectl apply -f e2e/tour/flavor.yaml" + on("edge-3"))
	t.Quietly(`kubectl patch flavor demo-spare --type merge -p '{"spec":{"price":{"amount":"0.05"}}}'` + on("edge-3"))
	t.Run("kubectl apply -f e2e/tour/discovery.yaml" + onEdge1)
	t.AwaitOutput("kubectl get peeringcandidates"+onEdge1, "0.03", "0.05")
	t.Run("kubectl get peeringcandidates" + onEdge1)

	t.Say("\nA Solver buys from the cheapest provider that accepts.")
	t.Run("cat e2e/tour/solver.yaml")
	t.Run("kubectl apply -f e2e/tour/solver.yaml" + onEdge1)
	t.RunUntil("kubectl get solvers"+onEdge1, "Solved")
	t.AwaitOutput("kubectl get contracts"+onHub, "Active")

	t.Say("\nIts kubeconfig works in the bought namespace, and nowhere else. The lab has no")
	t.Say("scheduler, so a workload there is stored and not run.")
	t.Run("kubectl get secret demo-burst-kubeconfig -o go-template='{{.data.kubeconfig | base64decode}}'" + onEdge1 + " >" + bought)
	t.Run("kubectl create deployment demo-web --image example.com/web --kubeconfig " + bought)
	t.Run(`kubectl get quota -o 'custom-columns=CPU:.spec.hard.requests\.cpu,MEMORY:.spec.hard.requests\.memory,PODS:.spec.hard.pods' --kubeconfig ` + bought)
	t.RunToFail("kubectl get pods -n default --kubeconfig "+bought, 1, "Forbidden")

	t.Say("\nDeleting the Solver gives the capacity back, and its kubeconfig stops working.")
	t.Run("kubectl delete solver demo-burst" + onEdge1)
	t.offstage(func(t *tour) {
		t.RunUntil("kubectl get contracts"+onHub, "Ended")
		t.RunUntil("kubectl get flavors"+on("edge-2"), "16Gi")
		t.RunToFail("kubectl get deployments --kubeconfig "+bought, 1, "")
		t.Run("kubectl delete discovery demo-offers" + onEdge1)
	})
}
