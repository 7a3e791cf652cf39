"""PyMIC's own mean-teacher step on the standard U-Net and batch. Prints its seconds and peak gigabytes."""

import resource
import statistics
import time
from itertools import repeat

import torch
from pymic import TaskType
from pymic.net_run.semi_sup.ssl_mt import SSLMeanTeacher

if __name__ == "__main__":
    network = {"net_type": "UNet", "in_chns": 1, "class_num": 4, "feature_chns": [16, 32, 64, 128, 256]}
    losses = {"loss_type": ["DiceLoss", "CrossEntropyLoss"], "loss_weight": [0.5, 0.5]}
    agent = SSLMeanTeacher(
        {
            "dataset": {"tensor_type": "float", "task_type": TaskType.SEGMENTATION},
            "network": network | {"dropout": [0.05, 0.1, 0.2, 0.3, 0.5]},
            "training": losses | {"iter_valid": 1, "iter_max": 30000, "deterministic": False},
            "semi_supervised_learning": {},
        }
    )
    agent.create_network()
    agent.create_loss_calculator()
    agent.device, agent.glob_it = torch.device("cuda" if torch.cuda.is_available() else "cpu"), 0
    agent.optimizer = torch.optim.SGD(agent.net.to(agent.device).parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    labels = torch.nn.functional.one_hot(torch.randint(4, (12, 256, 256))).permute(0, 3, 1, 2).contiguous()
    agent.trainIter = agent.trainIter_unlab = repeat({"image": torch.rand(12, 1, 256, 256), "label_prob": labels})
    seconds = []
    for _ in range(4):
        start_time = time.perf_counter()
        agent.training()
        seconds.append(time.perf_counter() - start_time)
    print(statistics.median(seconds[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
