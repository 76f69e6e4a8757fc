function [targets, rest] = split_targets(values)
%SPLIT_TARGETS Takes the targets' columns out of a report, and counts their indices from 1.
    names = fieldnames(values);
    names = names(strncmp(names, 'target_', 7));
    targets = struct();
    for i = 1:numel(names)
        targets.(names{i}(8:end)) = values.(names{i});
    end
    targets.frame = targets.frame + 1;
    targets.row = targets.row + 1;
    targets.col = targets.col + 1;
    targets.channel = targets.channel + 1;
    rest = rmfield(values, names);
end
