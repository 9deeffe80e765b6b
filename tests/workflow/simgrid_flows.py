"""Run flows in SimGrid: JSON in, JSON out. Debian's own Python runs this, without offloom."""

import json
import sys
import time

import simgrid

# Plain max-min sharing: no acknowledgements flow back, and no TCP window limits a flow.
SETTINGS = ["network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"]


def main():
    given = json.load(sys.stdin)
    engine = simgrid.Engine(["flows", *(f"--cfg={x}" for x in SETTINGS + sys.argv[1:])])
    zone = simgrid.NetZone.create_full_zone("site")
    hosts = {name: zone.create_host(name, 1).seal() for name in given["nodes"]}
    # SimGrid counts bytes, in whole numbers. With bits for rates and sizes alike, times are equal.
    links = {name: zone.create_link(name, float(x)).seal() for name, x in given["links"].items()}
    for a, b, names in given["routes"]:
        route = [simgrid.LinkInRoute(links[name]) for name in names]
        zone.add_route(hosts[a].netpoint, hosts[b].netpoint, None, None, route, False)
    zone.seal()
    flows = [(leave_s, hosts[a], hosts[b], bits) for leave_s, a, b, bits in given["flows"]]
    engine.run_until(0)

    # Flows are started from outside any actor, which spares SimGrid all switches of thread.
    began_s, now_s, started = time.process_time(), 0, []
    for leave_s, sender, receiver, bits in flows:
        while now_s < leave_s - 1e-12:  # A run may stop at an event up to 10 µs too soon.
            engine.run_until(leave_s)
            now_s = simgrid.Engine.clock
        started.append(simgrid.Comm.sendto_async(sender, receiver, bits))
    engine.run()
    cpu_s = time.process_time() - began_s
    json.dump({"cpu_s": cpu_s, "arrive_s": [flow.finish_time for flow in started]}, sys.stdout)


if __name__ == "__main__":
    main()
