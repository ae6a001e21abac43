package tour

const bought = Dir + "/bought.kubeconfig"

func on(cluster string) string { return " --kubeconfig " + Dir + "/" + cluster + ".kubeconfig" }

func (t *tour) trade() {
	t.chapter("Offer spare capacity, and buy some")
	t.run("cat e2e/tour/flavor.yaml")
	t.run("kubectl apply -f e2e/tour/flavor.yaml" + on("edge-2"))
	t.run("kubectl apply -f e2e/tour/flavor.yaml" + on("edge-3"))
	t.run(`kubectl patch flavor demo-spare --type merge -p '{"spec":{"price":{"amount":"0.05"}}}'` + on("edge-3"))
	t.run("kubectl apply -f e2e/tour/discovery.yaml" + onEdge1)
	t.awaitOutput("kubectl get peeringcandidates"+onEdge1, "0.03", "0.05")
	t.run("kubectl get peeringcandidates" + onEdge1)

	t.say("\nA Solver buys from the cheapest provider that accepts.")
	t.run("cat e2e/tour/solver.yaml")
	t.run("kubectl apply -f e2e/tour/solver.yaml" + onEdge1)
	t.runUntil("kubectl get solvers"+onEdge1, "Solved")
	t.run("kubectl get contracts" + onHub)

	t.say("\nIts kubeconfig works in the bought namespace, and nowhere else. The lab has no")
	t.say("scheduler, so a workload there is stored and not run.")
	t.run("kubectl get secret demo-burst-kubeconfig -o go-template='{{.data.kubeconfig | base64decode}}'" + onEdge1 + " >" + bought)
	t.run("kubectl create deployment demo-web --image example.com/web --kubeconfig " + bought)
	t.run(`kubectl get quota -o 'custom-columns=CPU:.spec.hard.requests\.cpu,MEMORY:.spec.hard.requests\.memory,PODS:.spec.hard.pods' --kubeconfig ` + bought)
	t.runRefused("kubectl get pods -n default --kubeconfig "+bought, "Forbidden")

	t.say("\nDeleting the Solver gives the capacity back.")
	t.run("kubectl delete solver demo-burst" + onEdge1)
	t.runUntil("kubectl get contracts"+onHub, "Ended")
	t.runUntil("kubectl get flavors"+on("edge-2"), "16Gi")
	t.runRefused("kubectl get deployments --kubeconfig "+bought, "")
	t.run("kubectl delete discovery demo-offers" + onEdge1)
}
